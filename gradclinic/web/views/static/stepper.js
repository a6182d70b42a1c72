// Draws the graph, and steps through its backward pass. views/stepper.py sends every step; this picks which one shows.
import Plotly from "./plotly.js";

const STEP_MS = 1100;
const FIGURE = `<div role="figure" aria-label="The autograd graph. The same is in tables below."></div>`;
let timer;

const find = (selector) => document.querySelector(`.gc-stepper ${selector}`);
const all = (selector) => [...document.querySelectorAll(`.gc-stepper ${selector}`)];
const steps = () => all(`section[data-pass="${find("select").value}"]`);

// Scroll the graph's own box, not the page: the slider must stay under the pointer.
function scrollToCurrent() {
  const [box, button] = [find(".gc-graph"), find(".gc-current")];
  const { offsetLeft: x, offsetTop: y, offsetWidth: width, offsetHeight: height } = button;
  if (y < box.scrollTop || y + height > box.scrollTop + box.clientHeight) box.scrollTop = y - box.clientHeight / 2;
  if (x < box.scrollLeft || x + width > box.scrollLeft + box.clientWidth) box.scrollLeft = x + (width - box.clientWidth) / 2;
}

function reveal(section, current, targets = []) {
  for (const other of all(".gc-panel section")) other.hidden = other !== section;
  for (const button of all(".gc-node")) {
    button.classList.toggle("gc-current", button.dataset.id === current);
    button.classList.toggle("gc-target", targets.includes(button.dataset.id));
  }
  scrollToCurrent();
}

function show(index) {
  const sections = steps();
  const section = sections[index];
  Object.assign(find("input"), { max: sections.length - 1, value: index, ariaValueText: section.firstChild.textContent });
  reveal(section, section.dataset.node, section.dataset.targets.split(" "));
}

function pause() {
  clearInterval(timer);
  timer = undefined;
  const button = find(".gc-play");
  if (button) button.textContent = "Play";
}

function play(button) {
  if (timer) return pause();
  const slider = find("input");
  button.textContent = "Pause";
  show(button.dataset.played && slider.value !== slider.max ? Number(slider.value) : 0);
  button.dataset.played = true;
  timer = setInterval(() => {
    // A new run replaces the controls.
    if (slider.isConnected && slider.value !== slider.max) show(Number(slider.value) + 1);
    if (!slider.isConnected || slider.value === slider.max) pause();
  }, STEP_MS);
}

function saveSvg() {
  const svg = find(".main-svg").cloneNode(true);
  svg.style.background = "#fff";
  for (const background of svg.querySelectorAll(".bg")) background.remove();
  for (const text of svg.querySelectorAll("text")) Object.assign(text.style, { fill: "#1c2530", fillOpacity: 1 });
  const href = URL.createObjectURL(new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: "autograd-graph.svg" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

const showPanel = () => find(".gc-panel").scrollIntoView({ block: "nearest" });

document.addEventListener("input", ({ target }) => {
  if (!target.closest?.(".gc-controls")) return;
  pause();
  show(target.type === "range" ? Number(target.value) : 0);
});

document.addEventListener("change", ({ target }) => target.closest?.(".gc-controls") && showPanel());

// The style sheet starts this animation whenever a graph appears. A tall one opens at the node that matters.
document.addEventListener("animationstart", ({ animationName }) => animationName === "gc-appear" && scrollToCurrent());

document.addEventListener("click", ({ target, detail }) => {
  if (target.matches?.(".gc-svg")) return saveSvg();
  if (target.matches?.(".gc-play")) play(target);
  else if (target.matches?.(".gc-node")) {
    pause();
    const about = find(`section[data-about="${target.dataset.id}"]`);
    if (about.hidden || detail > 1 || !find("input")) reveal(about, target.dataset.id);
    else show(Number(find("input").value)); // another click, but not a double one, goes back to the step
  } else return;
  showPanel();
});

export default function render({ parentElement, data }) {
  let root = parentElement.querySelector(".gc-stepper");
  root ??= parentElement.appendChild(Object.assign(document.createElement("div"), { className: "gc-stepper" }));
  if (root.dataset.run === data.run) return;
  root.dataset.run = data.run;
  root.style.setProperty("--gc-graph", `${data.figure.layout.width}px`);
  const drawn = root.querySelector("[role=figure]");
  root.innerHTML = `${data.controls}<div class="gc-graph">${FIGURE}${data.buttons}</div>${data.panel}<div>${data.footer}</div>`;
  // Plotly updates a figure faster than it draws a new one.
  if (drawn) root.querySelector("[role=figure]").replaceWith(drawn);
  Plotly.react(root.querySelector("[role=figure]"), { ...data.figure, config: { staticPlot: true } });
}
