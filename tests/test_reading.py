import gzip

import pytest

import dgde_lab as dg

CLEAN = """source,target,time,weight
Åsa,NA,2025-05-20 08:00:00,0.5
NA,042,2025-05-20 08:00:30,3
042,Åsa,2025-05-21 08:00:00,1.25
"""
LINES = CLEAN.splitlines()
START = 1_747_728_000


@pytest.fixture
def read(tmp_path):
    def read(content, name="events.csv", **options):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return dg.read_events(file, **options)

    return read


SAME = {
    "clean": CLEAN,
    "from a spreadsheet": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in LINES),
    "other header": CLEAN.replace(LINES[0], "From,TO,Time stamp (UTC),Weight"),
    "no header": "\n".join(LINES[1:]),
    "title and gaps": "Calls, May 2025,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "comments": "# made by hand, twice, today\n" + CLEAN + "# the end\n",
    "header in a comment": "# " + CLEAN,
    "unsorted": "\n".join([LINES[0], *LINES[:0:-1]]),
    "other columns first": "\n".join(f"{k or 'id'},{line}" for k, line in enumerate(LINES)),
    "day first": CLEAN.replace("2025-05-20", "20.05.2025").replace("2025-05-21", "21.05.2025"),
    "month first": CLEAN.replace("2025-05-20", "5/20/2025").replace("2025-05-21", "5/21/2025"),
    "month in words": CLEAN.replace("2025-05-20", "20 May 2025"),
    "time zone": CLEAN.replace(" 08:00:30", "T10:00:30+02:00"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_files_as_people_save_them(read, content):
    events = read(content)
    assert events.names == ["Åsa", "NA", "042"]
    assert (events.src.tolist(), events.dst.tolist()) == ([0, 1, 2], [1, 2, 0])
    assert events.t.tolist() == [START, START + 30, START + 86_400]
    assert events.weight.tolist() == [0.5, 3, 1.25] == events.features.flatten().tolist()


def test_compressed_and_other_encodings(read):
    assert len(read(gzip.compress(CLEAN.encode()), "events[1].csv.gz")) == 3
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").names[0] == "Åsa"


def test_numbers_as_names_make_only_as_many_nodes(read):
    events = read("% calls\n30  8 100.5\n8 12\t160\n")
    assert (events.names, events.t.tolist()) == (["30", "8", "12"], [100.5, 160])


def test_columns_by_position_or_name(read):
    by_position = read("900 4 7 1\n920 7 2 1\n", time=0, source=1, target=2)
    by_name = read("when,who,whom\n900,4,7\n920,7,2\n", time="When", source="who", target="whom")
    for events in (by_position, by_name):
        assert (events.names, events.t.tolist()) == (["4", "7", "2"], [900, 920])
        assert events.weight is None


def test_options_settle_what_is_ambiguous(read):
    assert read("a,b,02/01/1970\n", dayfirst=True).t.item() == 86_400
    assert read("a,b,02/01/1970\n", dayfirst=False).t.item() == 31 * 86_400
    assert read("a;b;0;1,500\n", decimal=".").weight.item() == 1500
    assert read("a;b;0;1,500\n", decimal=",").weight.item() == 1.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source,target,time\na,b,1\n\nb,,2\n", "line 4 has no value in column 'target'"),
        ("source,target,time\na,b,1\nb,c\n", "line 3 has no value in column 'time'"),
        ("source,target,time\na,b,1\nb,c,soon\n", "line 3, column 'time': 'soon'"),
        ("source,target,time\na,b,1\nb,c,2,5\n", "line 3 has 4 values"),
        ("source,target,time\na,b,09:30\n", "has no date"),
        ("a,b,1,inf\n", "not a finite number"),
        ("a,b,01/02/2025\n", "dayfirst=True"),
        ("a,b,13/02/2025\nb,c,02/13/2025\n", "one order"),
        ("a;b;0;1,500\n", "decimal="),
        ("900 4 7\n920 7 2\n", "first column looks like the time"),
        ("4,7,5,1400000000\n7,2,-3,1400000020\n", "fourth column looks like the time"),
        ("who,whom,when\na,b,1\n", "known as the source"),
        ("source,target,date,time\na,b,2025-01-01,10:00\n", "could each be the time"),
        ("source,target\na,b\n", "No rows with a source, a target and a time"),
        ("", "No rows"),
        (CLEAN.encode("cp1252"), "encoding="),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=f"events.csv: .*{message}"):
        read(content)


def test_sorted_unix_times_in_the_fourth_column_need_no_help(read):
    events = read("".join(f"{k},{k + 1},{k % 7 - 3},{START + k}.5\n" for k in range(30)))
    assert events.t[1] == START + 1.5 and events.weight[:2].tolist() == [-3, -2]


def test_damaged_and_absent_files(read, tmp_path):
    for content in (gzip.compress(CLEAN.encode())[:-20], CLEAN):
        with pytest.raises(ValueError, match="cannot be read or unpacked"):
            read(content, "events.csv.gz")
    with pytest.raises(FileNotFoundError, match="Check the folder"):
        dg.read_events(tmp_path / "nowhere.csv")


NODES = "name,team,age\n042,blue,31.5\nBo,red,20\nÅsa,red,\n"
SAME_NODES = {
    "clean": NODES,
    "decimal commas": NODES.replace(",", ";").replace(".", ","),
    "tabs and capitals": NODES.replace(",", "\t").replace("name", "NAME"),
    "title and gaps": "Staff,,\n,,\n" + NODES.replace("\n", "\n,,\n"),
    "a title as wide as the table": "Staff, May, 2025\n" + NODES,
    "unknown headers": NODES.replace("name", "who"),
    "no header": NODES.split("\n", 1)[1],
    "names last": "team,age,name\nblue,31.5,042\nred,20,Bo\nred,NA,Åsa\n",
    "a repeated row": NODES + "042,blue,31.5\n",
}


@pytest.fixture
def read_nodes(tmp_path):
    def read(content, **options):
        (tmp_path / "nodes.csv").write_text(content, encoding="utf-8")
        return dg.read_nodes(tmp_path / "nodes.csv", ["Åsa", "NA", "042"], **options)

    return read


@pytest.mark.parametrize("content", SAME_NODES.values(), ids=SAME_NODES)
def test_node_tables_as_people_save_them(read_nodes, content):
    nodes = read_nodes(content)
    assert (nodes.labels.tolist(), nodes.label_names) == ([1, -1, 0], ("blue", "red"))
    assert nodes.features.nan_to_num(-9).tolist() == [[-9], [-9], [31.5]]
    assert nodes.unmatched == ("Bo",)


def test_columns_of_a_node_table(read_nodes):
    assert read_nodes("7 3\nNA 3\n042 5\n").labels.tolist() == [-1, 0, 1]
    assert read_nodes("id,age\nNA,3\n").labels is None
    chosen = read_nodes("id,a,b,c\nNA,1,2,3\n", label="A", features=[3])
    assert (chosen.label_names, chosen.feature_names) == (("1",), ("c",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,team\n42,blue\n", r"The table has \['42'\].*Spell them alike"),
        ("id,team\nNA,blue\nNA,red\n", "line 3 describes 'NA' again"),
        ("id,team,town\nNA,blue,Oslo\n", "could each be the label"),
        ("id,age\nNA,3\n042,4\nÅsa,five\n", "line 4, column 'age': 'five'"),
        ("NA\n042\n", "No rows with a node"),
    ],
)
def test_faults_in_node_tables_are_named(read_nodes, content, message):
    with pytest.raises(ValueError, match=f"nodes.csv: .*{message}"):
        read_nodes(content)


def test_unknown_column(read):
    with pytest.raises(ValueError, match="no column 'when'.*'source', 'target'"):
        read(CLEAN, time="when")
