// Small helpers for the page. Names from files and ZIPs only ever become textContent.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function byId(id, kind) {
    const found = document.getElementById(id);
    if (!(found instanceof kind)) throw new Error(`the page has no #${id}`);
    return found;
}

/** @type {(tag: string, className: string, text?: string) => HTMLElement} */
export function element(tag, className, text = "") {
    return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** @type {(node: Element, text: string) => void} */
export function setText(node, text) {
    if (node.textContent !== text) node.textContent = text;
}

/** @param {number} bytes */
export function sizeText(bytes) {
    if (bytes < 1024) return `${bytes} B`;
    const [size, unit] = bytes < 2 ** 20 ? [bytes / 1024, "KiB"] : [bytes / 2 ** 20, "MiB"];
    return `${size.toFixed(size < 100 ? 1 : 0)} ${unit}`;
}

/** @type {(names: string[], joiner?: string, most?: number) => string} "a, b, c and 5 more" */
export function someOf(names, joiner = "and", most = 3) {
    const shown = names.length > most + 1
        ? [...names.slice(0, most), `${names.length - most} more`] : [...names];
    const last = shown.pop() ?? "";
    return shown.length ? `${shown.join(", ")} ${joiner} ${last}` : last;
}
