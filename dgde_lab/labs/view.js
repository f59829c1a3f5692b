// Draws the chart that the kernel sends, with the page's one copy of plotly.js.

const CONFIG = {
  displaylogo: false,
  typesetMath: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetViews", "toImage"]],
};

function plotly() {
  return new Promise((resolve) => {
    const deliver = () => resolve(globalThis.dgdePlotly);
    if (globalThis.dgdePlotly) deliver();
    else globalThis.addEventListener("dgde-plotly", deliver, { once: true });
  });
}

function render({ model, el }) {
  const plot = document.createElement("div");
  plot.className = "dgde-plot";
  el.append(plot);

  const draw = async () => {
    const Plotly = await plotly();
    if (!plot.clientWidth) return; // scrolled out of the page; the observer calls again
    const { data, layout } = JSON.parse(model.get("spec"));
    await Plotly.react(plot, data, { ...layout, width: plot.clientWidth }, CONFIG);
  };
  const resized = new ResizeObserver(draw);
  resized.observe(plot);
  model.on("change:spec", draw);

  return () => {
    resized.disconnect();
    model.off("change:spec", draw);
    globalThis.dgdePlotly?.purge(plot);
  };
}

export default { render };
