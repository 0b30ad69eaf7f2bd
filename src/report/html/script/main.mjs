// Starts the page.
import { Controls } from "./controls.mjs";
import { all, byId, create } from "./dom.mjs";
import { Tree } from "./tree.mjs";

/**
 * Large data is gzipped and in base 64.
 * @param {HTMLScriptElement} element @returns {Promise<import("./data.mjs").PageData>}
 */
async function readData(element) {
  if (element.type === "application/json") return JSON.parse(element.text);
  const text = atob(element.text);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).json();
}

function offerThemes() {
  const [button, { dataset }] = [byId("theme", HTMLElement), document.documentElement];
  button.hidden = false;
  button.onclick = () => {
    const now = dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    dataset.theme = now === "dark" ? "light" : "dark";
  };
}

function addCopyButtons() {
  for (const command of all("code.copyable")) {
    const text = command.textContent ?? "";
    const button = create("button", { type: "button", className: "copy", textContent: "Copy", title: `Copy ${text}` });
    button.onclick = async () => {
      button.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not allowed");
    };
    button.onblur = () => { button.textContent = "Copy"; };
    command.after(button);
  }
}

offerThemes();
addCopyButtons();
readData(byId("data", HTMLScriptElement)).then(data => new Controls(new Tree(data)));
