// The tab with the C++ program.
import {programOf} from "../program.js";
import {$, element, rebuild, setText} from "./dom.js";

const KINDS = {comment: /\/\/.*/, library: /vg::\w+/, literal: /"[^"]*"|'[^']*'|\b\d[\d.]*/,
               keyword: /#include|\b(?:auto|const|for|int|namespace|override|return|struct|true)\b/};
const TOKEN = new RegExp(`(${Object.values(KINDS).map(({source}) => source).join("|")})`);

/** `split` puts the matches at the odd places. */
const coloured = (program) => program.split(TOKEN).map((text, i) =>
  i % 2 === 0 ? text : element("span", {className: Object.keys(KINDS).find((kind) => text.search(KINDS[kind]) === 0)}, text));

export function setUpCode() {
  $("copy").addEventListener("click", async () => {
    getSelection().selectAllChildren($("program"));
    try {
      await navigator.clipboard.writeText($("program").textContent);
      setText("copied", "Copied.");
    } catch {
      setText("copied", "It is selected: copy it with the keyboard.");
    }
  });
}

export function showCode(_state, {plan}) {
  rebuild($("program"), JSON.stringify(plan), () => {
    setText("copied", "");
    return coloured(programOf(plan));
  });
}
