function addDownload(figure, name, makeUrl) {
  const button = document.createElement("button");
  button.textContent = name;
  button.onclick = async () => {
    Object.assign(document.createElement("a"), { href: await makeUrl(), download: name }).click();
  };
  figure.querySelector("figcaption").append(button);
}

async function draw(figure) {
  const { spec, files } = JSON.parse(figure.querySelector("script").textContent);
  const options = { actions: false, renderer: "svg" };
  const { view } = await vegaEmbed(figure.querySelector(".chart"), spec, options);
  addDownload(figure, `${figure.id}.png`, () => view.toImageURL("png", 3));
  addDownload(figure, `${figure.id}.svg`, () => view.toImageURL("svg"));
  for (const [name, text] of Object.entries(files)) {
    addDownload(figure, name, () => URL.createObjectURL(new Blob([text], { type: "text/csv" })));
  }
}

Promise.all([...document.querySelectorAll("figure")].map(draw)).then(() => {
  document.body.dataset.drawn = "true";
});
