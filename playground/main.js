// The page's state, what the reader can do to it, and when it is drawn. docs/playground.md describes the parts.
import {planOf, SIZE, TABLE_LAYER} from "./plan.js";
import {PRESETS} from "./presets.js";
import {choiceOf, fromQuery, isOwnTable, settingsOf, toQuery} from "./settings.js";
import {Trainer} from "./trainer.js";
import {showCharts} from "./views/charts.js";
import {setUpCode, showCode} from "./views/code.js";
import {setUpControls, showControls, showTransport} from "./views/controls.js";
import {showDiagram} from "./views/diagram.js";
import {$} from "./views/dom.js";
import {showFeatures, showGradients, showKernels} from "./views/layer.js";
import {layerOnTape, setUpTape, showTape} from "./views/tape.js";
import {listenToVolume, setUpVolumes, showCubes, showSlices, tellingVoxel} from "./views/volumes.js";
import {showInfluenceCubes, showVoxel} from "./views/voxel.js";

const TABS = {features: showFeatures, kernels: showKernels, gradients: showGradients, voxel: showVoxel, tape: showTape, code: showCode};
const LAYER_TABS = ["features", "kernels", "gradients"];
const swayAt = (seconds) => 0.75 + 0.45 * Math.sin(0.45 * seconds);  // never square to a face, where cubes look flat
const clamp = (value, last) => Math.min(Math.max(value, 0), last);

const state = {
  preset: "", settings: {}, lastChanged: null,
  tab: "", layer: "", tapePlace: 0, tapeLayer: "",
  voxel: null, pickedIn: "",  // [d, h, w], and the volume that it was picked in
  view: {turn: swayAt(0), tilt: 0.42},
  turnsByItself: !matchMedia("(prefers-reduced-motion: reduce)").matches,
};

export const trainer = new Trainer({
  wanted({plan, labels}) {
    const volume = `${plan.hollow} ${plan.seed}`;
    if (state.pickedIn !== volume) Object.assign(state, {voxel: tellingVoxel(labels, plan), pickedIn: volume});
    const {voxel, layer, tab} = state;
    return {voxel, layer, backward: tab === "gradients" || tab === "tape", influence: tab === "voxel"};
  },
  onChange: redraw,
  onError: (text) => showNotice(`The engine has stopped: ${text}. Reload the page to start it again.`),
});

function showNotice(text) {
  Object.assign($("notice"), {textContent: text, hidden: !text});
}

// ---- What the reader can do

/** Changes what is looked at, and leaves the training alone. */
function look(changes) {
  Object.assign(state, changes);
  showControls(state);
  trainer.refresh();
}

function restart(changes) {
  Object.assign(state, changes);
  const plan = planOf(state.settings);
  trainer.start(plan);
  look({layer: plan.layers.some(({name}) => name === state.layer) ? state.layer : plan.layers[0].name});
  history.replaceState(null, "", toQuery(state.preset, state.settings));
}

const actions = {
  loadPreset(preset, settings = settingsOf(preset)) {
    const {tab = "features", layer = "conv2"} = PRESETS[preset];
    showNotice("");
    trainer.setPlaying(true);
    restart({preset, settings, tab, layer, tapePlace: 0, lastChanged: null});
  },
  change(changes) {
    const settings = {...state.settings, ...changes};
    if (!choiceOf("connections", settings.connections) && !isOwnTable(settings.connections, settings.width)) settings.connections = "all";
    trainer.setPlaying(true);
    restart({settings, lastChanged: Object.keys(changes)[0], ..."connections" in changes && {tab: "kernels", layer: TABLE_LAYER}});
  },
  reset: () => restart({}),
  step: () => trainer.stepOnce(),
  togglePlaying() {
    if (trainer.hasDiverged) restart({});
    trainer.setPlaying(!trainer.isPlaying);
    redraw();
  },
  setSpeed(stepsPerSecond) {
    trainer.stepsPerSecond = stepsPerSecond;
    trainer.refresh();
  },
  pickTab: (tab) => look({tab}),
  pickLayer: (layer) => look({layer, tab: LAYER_TABS.includes(state.tab) ? state.tab : "features"}),
  pickSlice: (d) => state.voxel && look({voxel: [d, ...state.voxel.slice(1)]}),
  pickVoxel: (voxel) => look({voxel: voxel.map((position) => clamp(position, SIZE - 1)), tab: "voxel"}),
  moveOnTape(tapePlace) {
    state.tapePlace = Math.max(tapePlace, 0);
    redraw();
  },
  turn(sideways, downwards) {
    Voxels.turn(state.view, sideways, downwards);
    state.turnsByItself = false;
    redraw();
  },
};

// ---- Drawing

let isStale = false;
let frameRequest = 0;
let secondsSwayed = 0;
let lastFrame = {time: 0, cost: 0};

function redraw() {
  isStale = true;
  frameRequest ||= requestAnimationFrame(drawFrame);
}

function drawEverything(run) {
  state.tapePlace = clamp(state.tapePlace, 2 * run.look.ops.length - 1);
  state.tapeLayer = layerOnTape(state, run);
  showTransport(trainer);
  showCubes(state, run);
  showSlices(state, run);
  showCharts(trainer);
  showDiagram(state, run, actions);
  // Just after a change, the run is still that of the last network, which may lack the picked layer.
  if (run.plan.layers.some(({name}) => name === state.layer)) TABS[state.tab](state, run, actions);
}

/** The volumes sway while the network trains. Frames then rest between them, and leave a slow machine time to train. */
function drawFrame() {
  const {run, isPlaying} = trainer;
  const isTurning = isPlaying && state.turnsByItself;
  const time = performance.now();
  frameRequest = run && isTurning ? requestAnimationFrame(drawFrame) : 0;
  if (!run || (isTurning && time - lastFrame.time < Math.max(30, 4 * lastFrame.cost))) return;

  if (isTurning) state.view.turn = swayAt(secondsSwayed += Math.min(time - lastFrame.time, 200) / 1000);
  if (isStale) {
    drawEverything(run);
  } else {
    showCubes(state, run);
    if (state.tab === "voxel") showInfluenceCubes(state, run);
  }
  isStale = false;
  lastFrame = {time, cost: performance.now() - time};
}

setUpControls(state, actions);
setUpVolumes(state, actions);
listenToVolume("influence", "The voxels that the answer depends on", state, actions);
setUpTape(state, actions);
setUpCode();
addEventListener("resize", redraw);

const {preset, settings, problems} = fromQuery(location.search);
actions.loadPreset(preset, settings);
showNotice(problems.join(" "));
document.querySelector("main").hidden = false;
