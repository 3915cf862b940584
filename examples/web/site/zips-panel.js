// The visitor's own ZIPs: dropping or choosing one, and taking it away again.
import { byId, element, sizeText } from "./dom.js";

const LARGEST_ZIP = 256 * 2 ** 20;

/**
 * @param {import("./engine.js").Engine} engine
 * @param {{notify: (text: string, bad: boolean) => void,
 *          showGallery: () => void, leaveGallery: () => void}} page
 */
export function createZipsPanel(engine, page) {
    const chooser = byId("zip", HTMLInputElement);
    /** @type {Map<string, number>} how many new models each mounted ZIP has */
    const models = new Map();
    let changes = Promise.resolve(); // one after another
    let shown = "";

    /** @type {(name: string, change: () => Promise<string>) => void} */
    function queue(name, change) {
        changes = changes.then(change).then(
            (outcome) => page.notify(`${name}: ${outcome}`, false),
            (error) => page.notify(`${name} was refused: ${error.message}`, true));
    }

    /** @param {File} file */
    async function add(file) {
        if (file.size === 0) throw new Error("it is empty, or a folder: zip it first");
        if (file.size > LARGEST_ZIP) throw new Error(`it is over ${sizeText(LARGEST_ZIP)}`);
        const count = await engine.mount(file.name, new Uint8Array(await file.arrayBuffer()));
        models.set(file.name, count);
        if (count === 0) return "the scene now uses its files";
        page.showGallery();
        return `${count} ${count === 1 ? "model" : "models"} added`;
    }

    /** @param {string} name */
    async function remove(name) {
        if (!models.has(name)) return "removed"; // by the first click of two
        page.leaveGallery();
        await engine.unmount(name);
        models.delete(name);
        return "removed";
    }

    /** @param {FileList | null | undefined} files */
    function addAll(files) {
        for (const file of files ?? []) queue(file.name, () => add(file));
    }

    chooser.addEventListener("change", () => {
        addAll(chooser.files);
        chooser.value = "";
    });
    addEventListener("dragover", (event) => {
        event.preventDefault();
        document.body.classList.add("dragging");
    });
    addEventListener("dragleave", () => document.body.classList.remove("dragging"));
    addEventListener("drop", (event) => {
        event.preventDefault();
        document.body.classList.remove("dragging");
        addAll(event.dataTransfer?.files);
    });

    /** @param {string[]} zips */
    return (zips) => {
        byId("gallery", HTMLButtonElement).disabled = ![...models.values()].some(Boolean);
        if (shown === zips.join("/")) return;
        shown = zips.join("/");
        byId("zips", HTMLElement).replaceChildren(...zips.map((name) => {
            const item = element("li", "", name);
            const button = item.appendChild(element("button", "", "×"));
            button.setAttribute("aria-label", `Remove ${name}`);
            button.addEventListener("click", () => queue(name, () => remove(name)));
            return item;
        }));
    };
}
