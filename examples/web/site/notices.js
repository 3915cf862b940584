// Where messages appear: notices, which stay in view wherever the page is scrolled, and the log.
import { byId, element, setText } from "./dom.js";

/** @typedef {"busy" | "good" | "warning" | "bad"} Tone only a good notice leaves by itself */

const GOOD_MS = 8000, LOG_LINES = 200;

/** @type {(tone: Tone, text: string) => void} */
export function log(tone, text) {
    const lines = byId("log", HTMLElement);
    lines.append(element("li", tone, text));
    if (lines.children.length > LOG_LINES) lines.children[0].remove();
    lines.scrollTop = lines.scrollHeight;
}

/** One notice, which can be rewritten as what it tells of goes on. */
export function createNotice() {
    const notice = element("li", ""), words = element("p", ""), close = element("button", "", "×");
    let timer = 0;
    close.setAttribute("aria-label", "Close this notice");
    close.addEventListener("click", () => notice.remove());
    notice.append(words, close);
    return {
        /** @type {(tone: Tone, text: string) => void} */
        show(tone, text) {
            notice.className = tone;
            setText(words, text);
            if (!notice.isConnected) byId("notice", HTMLElement).append(notice);
            clearTimeout(timer);
            if (tone === "good") timer = setTimeout(() => notice.remove(), GOOD_MS);
        },
        hide: () => notice.remove(),
    };
}

/** Takes away all but those of work that is under way. */
export function clearNotices() {
    for (const notice of document.querySelectorAll("#notice li:not(.busy)")) notice.remove();
}
