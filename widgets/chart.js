// Draws a Plotly figure, and redraws it in place when Streamlit sends another.
export default function ({ data, parentElement }) {
  window.clofaiPlotly ??= new Promise((resolve, reject) => {
    const base = location.pathname.replace(/[^/]*$/, "");
    const script = Object.assign(document.createElement("script"), { src: base + data.library });
    script.onload = resolve;
    script.onerror = () => { window.clofaiPlotly = undefined; reject(); };
    document.head.append(script);
  });
  if (!data.figure) return;
  const plot = parentElement.querySelector(".chart");
  plot.latest = data;
  plot.draw ??= () => {
    if (plot.look && plot.outOfSight && document.querySelector("[class*=st-key-clock-]")) {
      // While the page is live, a chart that no one sees leaves the CPU to training.
      plot.later ??= setTimeout(() => { plot.later = undefined; if (plot.isConnected) plot.draw(); }, 2000);
      return;
    }
    const style = getComputedStyle(plot);
    const look = JSON.stringify([plot.latest, style.color]);
    if (look === plot.look || !plot.clientWidth) return;
    plot.look = look;
    const figure = JSON.parse(plot.latest.figure);
    const axis = { gridcolor: "#8883", zerolinecolor: "#8886", linecolor: "#8886" };
    const ground = style.getPropertyValue("--st-background-color");
    const font = { color: style.color, family: style.fontFamily, size: innerWidth > 1600 ? 15 : 13 };
    const modebar = { bgcolor: ground, color: "#888", activecolor: style.color };
    figure.layout.template = {
      layout: { font, modebar, xaxis: axis, yaxis: axis, paper_bgcolor: ground, plot_bgcolor: ground },
    };
    const start = performance.now();
    Plotly.react(plot, figure.data, figure.layout, {
      displaylogo: false,
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
      toImageButtonOptions: { format: "svg", filename: plot.latest.name },
    });
    window.clofaiDrawing = (window.clofaiDrawing ?? 0) + performance.now() - start;  // read by live.js
  };
  window.clofaiPlotly.then(() => {
    plot.draw();
    if (plot.watcher) return;
    const sight = new IntersectionObserver((changes) => {
      plot.outOfSight = !changes.at(-1).isIntersecting;
      plot.draw();
    });
    sight.observe(plot);
    plot.watcher = new ResizeObserver(() => {
      if (!plot.isConnected) { plot.watcher.disconnect(); sight.disconnect(); Plotly.purge(plot); return; }
      plot.draw();
      if (plot.clientWidth && plot._fullLayout?.width !== plot.clientWidth) Plotly.Plots.resize(plot);
    });
    plot.watcher.observe(plot);
  });
}
