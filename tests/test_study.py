import gzip
import json
from datetime import UTC, datetime

import pytest
import torch

import dgde_lab as dg
from dgde_lab.plots.live import plotly_spec

EVENTS = dg.tasks.conversations(40, 1200)
NODES = dg.NodeTable(
    torch.arange(40) % 3 - 1, ("a", "b"), (torch.arange(80.0).view(40, 2) - 5).sqrt()
)
STUDY = dg.Study(EVENTS, NODES, EVENTS.t[-1].item() / 20)


@pytest.mark.parametrize("name", STUDY.offers)
def test_all_that_is_offered_trains_embeds_probes_and_reloads(name, tmp_path):
    task = STUDY.task(name)
    assert len(STUDY.offers) == 6 and len(STUDY.builders(task)) >= 4
    for build in STUDY.builders(task).values():
        result = dg.fit(build(), task, epochs=1, progress=False)
        again = dg.load(dg.save(result, tmp_path / "model.dgde")).model
        embeddings = STUDY.embeddings(again, task)
        assert task.score(again) == result.test and len(embeddings) == 40
        found = dg.probes.examine(again, *STUDY.inputs(task), steps=1)
        torch.testing.assert_close(found.states[-1].float(), embeddings, rtol=1e-3, atol=1e-3)


def test_only_what_fits_is_offered():
    tiny = dg.Study(dg.Events([0, 1], [1, 2], [5, 5]))
    assert tiny.offers == [] and "table of the nodes' labels" in tiny.refusals["node classes"]
    large = dg.Study(dg.tasks.conversations(5_000, 2_000), window=5e5)
    assert "4,096 nodes" in large.refusals["next snapshot's affinities"]
    assert "STG-NCDE" not in large.builders(large.task("next snapshot's links"))


def upload(box, name, content):
    file = {"name": name, "type": "", "size": len(content), "content": memoryview(content)}
    box.upload.value = [file | {"last_modified": datetime.now(UTC)}]


def shown(lab):
    return json.dumps(plotly_spec(lab.chart), default=list) + lab._facts.value


def test_the_picker_from_a_faulty_upload_to_a_task(tmp_path):
    lab, events = dg.labs.own_graph(), dg.tasks.conversations(300, 3_000)
    rows = zip(events.t.tolist(), events.src.tolist(), events.dst.tolist(), strict=True)
    upload(
        lab.events_file,
        "<i>.dat.gz",
        gzip.compress("".join(f"{t + 1e9} {u} {v}\n" for t, u, v in rows).encode()),
    )
    with pytest.raises(ValueError, match="first column looks like the time"):
        lab.chosen()
    lab.options["time"].value = "0"
    study, task = lab.chosen()
    assert len(study.events) == 3_000 and isinstance(task, dg.tasks.LinkPrediction)
    assert "A sample: the 200 busiest" in shown(lab) and "<i>" not in shown(lab)
    assert "node classes" not in dict(lab.controls["task"].options)

    table = "".join(f"{k},<u>{k % 2}\n" for k in range(300)) + "<b>x,<u>0\n"
    (tmp_path / "people.csv").write_text("id,group\n" + table)
    lab.nodes_file.path.value = f'"{tmp_path / "people.csv"}"'
    assert isinstance(lab.set(task="node classes").chosen()[1], dg.tasks.NodeClassification)
    assert "left out" in shown(lab) and "<u>" not in shown(lab)

    lab.nodes_file.path.value, lab.options["time"].value = "", ""
    upload(lab.events_file, "few.csv", b"<b>Ops</b>,=1+1,0\n=1+1,$x_1$,9\n")
    assert lab.error is None and "&lt;b&gt;Ops" in shown(lab) and lab.chart._repr_png_()
    with pytest.raises(ValueError, match="No task fits"):
        lab.chosen()
    lab.events_file.path.value = str(tmp_path / "nowhere.csv")
    assert isinstance(lab.error, FileNotFoundError)
    lab.events_file.path.value = ""
    assert lab.chosen()[0].events.num_nodes == 92
