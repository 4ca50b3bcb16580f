// The play buttons, the switches, the experiment's story and the tabs.
import {PRESETS} from "../presets.js";
import {changesFrom, choiceOf, SWITCHES} from "../settings.js";
import {$, element, setText} from "./dom.js";

const TABS = [...$("tabs").children].map(({id}) => id.replace("tab-", ""));

/** Whether the page is a part of the docs' site, whose script marks it so. Only then are there lessons to link to. */
const isOnSite = document.body.classList.contains("on-site");

export function setUpControls(state, actions) {
  $("site-links").hidden = !isOnSite;
  $("play").addEventListener("click", actions.togglePlaying);
  $("step").addEventListener("click", actions.step);
  $("reset").addEventListener("click", actions.reset);
  $("why").addEventListener("click", () => actions.pickTab("voxel"));
  $("speed").addEventListener("change", () => actions.setSpeed(Number($("speed").value)));

  for (const [name, {label, hint, choices}] of Object.entries(SWITCHES)) {
    const select = element("select", {id: name}, ...choices.map(([value, text]) => new Option(text, value)));
    select.addEventListener("change", () => actions.change({[name]: choiceOf(name, select.value)}));
    $("switches").append(element("label", {className: "field", title: hint}, element("span", {}, label), select));
  }
  $("connections").append(element("option", {value: "own", disabled: true, hidden: true}, "your own"));

  for (const [name, {group, title}] of Object.entries(PRESETS)) {
    if ($("preset").lastChild?.label !== group) $("preset").append(element("optgroup", {label: group}));
    $("preset").lastChild.append(new Option(title, name));
  }
  $("preset").addEventListener("change", () => actions.loadPreset($("preset").value));
  const presets = Object.keys(PRESETS);
  $("next-preset").addEventListener("click", () => actions.loadPreset(presets[(presets.indexOf(state.preset) + 1) % presets.length]));
  $("try").addEventListener("click", () => {
    if (changesFrom(state.preset, state.settings).length > 0) actions.loadPreset(state.preset);
    else actions.change(PRESETS[state.preset].next.settings);
  });

  for (const [i, tab] of TABS.entries()) {
    $(`tab-${tab}`).setAttribute("aria-controls", tab);
    $(`tab-${tab}`).addEventListener("click", () => actions.pickTab(tab));
    $(`tab-${tab}`).addEventListener("keydown", ({key}) => {
      const move = {ArrowLeft: -1, ArrowRight: 1}[key];
      if (!move) return;
      const next = TABS.at((i + move) % TABS.length);
      actions.pickTab(next);
      $(`tab-${next}`).focus();
    });
  }
}

/** Once the reader has changed a switch, the preset's story may no longer be true, and the switch's hint takes its place. */
function storyOf(preset, changes, lastChanged) {
  if (changes.length === 0) return preset.story;
  if (JSON.stringify(changes) === JSON.stringify(Object.entries(preset.next.settings))) return preset.next.story;
  return `These are your own settings, and training has started again. ${SWITCHES[lastChanged ?? changes[0][0]].hint}`;
}

/** Called after the reader has done something, and not at each step, which would close a list that is open. */
export function showControls({preset: name, settings, lastChanged, tab}) {
  const preset = PRESETS[name];
  const changes = changesFrom(name, settings);
  for (const [key, {needs = 0}] of Object.entries(SWITCHES)) {
    $(key).value = choiceOf(key, String(settings[key])) ?? "own";
    $(key).disabled = settings.depth < needs;
    $(key).classList.toggle("changed", changes.some(([changed]) => changed === key));
  }
  $("preset").value = name;
  setText("story-text", storyOf(preset, changes, lastChanged));
  setText("switch-hint", SWITCHES[lastChanged]?.hint ?? "Change a setting, and this line says what it does.");
  setText("try", changes.length > 0 ? "Undo my changes" : preset.next.label);
  Object.assign($("lesson"), {hidden: !isOnSite, href: `../docs/walkthroughs/${preset.lesson}.html`});
  $("see-inside").hidden = !preset.tab && !preset.layer;
  setText("lesson", parseInt(preset.lesson) > 0 ? `Lesson ${parseInt(preset.lesson)}` : "What is a network?");

  for (const other of TABS) {
    Object.assign($(`tab-${other}`), {ariaSelected: other === tab, tabIndex: other === tab ? 0 : -1});
    $(other).hidden = other !== tab;
  }
}

export function showTransport({step, isPlaying}) {
  setText("step-count", String(step));
  $("play").classList.toggle("playing", isPlaying);
  $("play").title = $("play").ariaLabel = isPlaying ? "Pause" : "Play";
}
