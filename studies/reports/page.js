const MOST_ROWS_IN_SVG = 2000; // beyond that, a canvas draws much sooner

function addDownload(figure, ending, makeUrl) {
  const button = document.createElement("button");
  button.textContent = ending.slice(1);
  button.onclick = async () => {
    const link = { href: await makeUrl(), download: figure.id + ending };
    Object.assign(document.createElement("a"), link).click();
  };
  figure.querySelector("figcaption").append(button);
}

async function draw(figure) {
  const { spec, files } = JSON.parse(figure.querySelector("script").textContent);
  const rows = Object.values(spec.datasets).reduce((sum, table) => sum + table.length, 0);
  const options = { actions: false, renderer: rows > MOST_ROWS_IN_SVG ? "canvas" : "svg" };
  const { view } = await vegaEmbed(figure.querySelector(".chart"), spec, options);
  addDownload(figure, ".png", () => view.toImageURL("png", 3));
  addDownload(figure, ".svg", () => view.toImageURL("svg"));
  for (const [ending, text] of Object.entries(files)) {
    addDownload(figure, ending, () => URL.createObjectURL(new Blob([text], { type: "text/csv" })));
  }
}

(async () => {
  for (const figure of document.querySelectorAll("figure")) {
    await new Promise((resume) => setTimeout(resume)); // lets the browser show what is ready
    await draw(figure).catch(reportError);
  }
  document.body.dataset.drawn = "true";
})();
