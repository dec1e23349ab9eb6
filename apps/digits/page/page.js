// Each layer's note, and how many screen pixels wide one of its tiles is.
const LAYERS = {
  input: ["sized and centred as MNIST's digits are", 80],
  C1: ["6 maps of 28×28: strokes and edges", 84],
  S2: ["6 maps of 14×14", 56],
  C3: ["16 maps of 10×10: corners, ends and curves", 40],
  S4: ["16 maps of 5×5", 30],
  C5: ["120 units", 480],
  F6: ["84 units as 7×12, a rough copy of the digit's pattern", 56],
  RBF: ["F6's distance from each digit's pattern; the nearest wins", 42],
};
const [pad, answer] = ["pad", "answer"].map((id) => document.getElementById(id));
const pen = Object.assign(pad.getContext("2d"), { lineWidth: 16, lineCap: "round" });
const invitation = answer.textContent;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const rows = Object.fromEntries(Object.entries(LAYERS).map(([name, [note]]) => {
  const row = Object.assign(element("div"), { id: name });
  document.getElementById("layers").append(element("section", element("h2", name, element("span", note)), row));
  return [name, row];
}));

// Orange is above zero and blue below.
const signed = (v) => (v > 0 ? [150, 104, 46] : [35, 80, 150]).map((part) => part * Math.abs(v));
const grey = (v) => [v, v, v];

function tile(values, width, shown, colour = signed) {
  const canvas = Object.assign(element("canvas"), { width, height: values.length / width });
  const pixels = new Uint8ClampedArray(values.flatMap((v) => [...colour(v), 255]));
  canvas.getContext("2d").putImageData(new ImageData(pixels, width), 0, 0);
  canvas.style.width = `${shown}px`;
  return canvas;
}

function tiles(name, { layers, glyphs, answer }) {
  const values = layers[name], shown = LAYERS[name][1];
  if (name === "F6") {
    const gain = 2.5 / Math.max(...values.map(Math.abs), 0.01);
    return [tile(values.map((v) => Math.max(-1.7, Math.min(1.7, gain * v))), 7, shown)];
  }
  if (name === "C5") return [tile(values.flat(2), 40, shown)];
  if (name === "RBF") {
    return values.map((distance, digit) => {
      const caption = element("figcaption", distance.toFixed(0));
      const figure = element("figure", tile(glyphs[digit], 7, shown), caption);
      figure.classList.toggle("winner", String(digit) === answer.label);
      return figure;
    });
  }
  return values[0][0].map((_, map) =>
    tile(values.flat().map((cell) => cell[map]), values[0].length, shown, name === "input" ? grey : signed));
}

// One request at a time. `drawing` changes on clearing, so that a late reply is dropped.
let busy = false, changed = false, drawing = 0, last = null;

async function look() {
  changed = true;
  if (busy) return;
  busy = true;
  while (changed) {
    changed = false;
    const asked = drawing;
    try {
      const body = await new Promise((done) => pad.toBlob(done));
      const reply = await (await fetch("look", { method: "POST", body })).json();
      if (asked !== drawing) continue;
      if (reply.error) throw new Error(reply.error);
      for (const name in rows) rows[name].replaceChildren(...tiles(name, reply));
      answer.replaceChildren(element("b", reply.answer.label), ` ${(100 * reply.answer.score).toFixed(0)}% sure`);
    } catch (error) {
      answer.textContent = `No answer: ${error.message}`;
    }
  }
  busy = false;
}

function draw(event) {
  const point = [event.offsetX, event.offsetY];
  pen.beginPath();
  pen.moveTo(...(last ?? point));
  pen.lineTo(point[0] + 0.01, point[1]);
  pen.stroke();
  last = point;
  look();
}

pad.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary || event.button) return;
  pad.setPointerCapture(event.pointerId);
  last = null;
  draw(event);
});
pad.addEventListener("pointermove", (event) => last && event.isPrimary && draw(event));
pad.addEventListener("lostpointercapture", () => { last = null; });
document.getElementById("clear").addEventListener("click", () => {
  drawing += 1;
  changed = false;
  pen.clearRect(0, 0, pad.width, pad.height);
  for (const row of Object.values(rows)) row.replaceChildren();
  answer.textContent = invitation;
});
