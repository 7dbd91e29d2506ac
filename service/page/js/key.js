// The API key, for a service that guards its reads. It is kept until the tab closes.

import { h } from "./dom.js";

let asking = null;

// A header takes bytes, so the key goes as its UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));
export const keyHeader = () => (sessionStorage.apiKey ? { "X-API-Key": asBytes(sessionStorage.apiKey) } : {});

/** After a refusal of the header `sent`: whether there is another key to try. */
export async function askForKey(sent) {
  if (sent["X-API-Key"] !== keyHeader()["X-API-Key"]) return true;
  asking ??= dialog("X-API-Key" in sent).finally(() => { asking = null; });
  return asking;
}

function dialog(refused) {
  const input = h("input", { id: "key", type: "password", required: "", autocomplete: "current-password" });
  const box = h("dialog.card", { "aria-labelledby": "key-title" },
    h("h2", { id: "key-title" }, "This service needs its API key"),
    h("p.quiet", null, refused ? "That key was not accepted." : "Whoever runs the service can give it to you."),
    h("form.row", { method: "dialog" },
      h("label", { for: "key" }, "API key"),
      input,
      h("button.primary", { type: "submit", value: "use" }, "Use key")));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => box.addEventListener("close", () => {
    box.remove();
    if (box.returnValue) sessionStorage.apiKey = input.value.trim();
    resolve(Boolean(box.returnValue));
  }));
}
