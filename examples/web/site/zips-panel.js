// The visitor's own ZIPs: dropping or choosing one, and taking it away again.
import { byId, element } from "./dom.js";
import { among, flawOf, isModel, namesThatWork, planZip } from "./zip-plan.js";

/** @typedef {import("./messages.js").Outcome} Outcome */

const LARGEST_ZIP = 256 * 2 ** 20;

/**
 * @param {import("./engine.js").Engine} engine
 * @param {{scene: string[], network: import("./network.js").Network,
 *          tell: import("./messages.js").Messages,
 *          modelsChanged: (any: boolean, added: boolean) => void}} page
 */
export function createZipsPanel(engine, { scene, network, tell, modelsChanged }) {
    const chooser = byId("zip", HTMLInputElement);
    /** @type {import("./zip-plan.js").Plan[]} those that are mounted, from the bottom up */
    let zips = [];
    let changes = Promise.resolve(); // one after another
    /** @type {Map<string, object>} the visitor's last wish for each name */
    const wishes = new Map();

    /**
     * Runs a change and tells how it ended. One that failed for the network runs again when that
     * is back, unless the visitor has since asked for something else.
     * @param {string} name
     * @param {"add" | "remove"} action
     * @param {() => Promise<Outcome>} change
     */
    function queue(name, action, change) {
        const report = tell.zipBegun(name, action);
        async function attempt() {
            network.takeFailures();
            report(await change().catch((error) => {
                const failure = network.takeFailures()
                    .find(({ path }) => error.message.toLowerCase().includes(path.toLowerCase()));
                if (!failure) return { kind: "failed", cause: error.message };
                failure.back.then(() => {
                    if (wishes.get(name) === change) changes = changes.then(attempt);
                });
                return { kind: "waiting", failure };
            }));
        }
        wishes.set(name, change);
        changes = changes.then(attempt);
    }

    /** @type {(name: string, plan?: import("./zip-plan.js").Plan) => void} none: it is gone */
    function setZip(name, plan) {
        const old = zips.find((zip) => zip.name === name);
        zips = zips.filter((zip) => zip !== old).concat(plan ?? []);
        byId("zips", HTMLElement).replaceChildren(...zips.map((zip) => rowOf(zip.name)));
        if (old?.files.some(isModel) || plan?.files.some(isModel))
            modelsChanged(zips.some((zip) => zip.models.length), Boolean(plan?.models.length));
    }

    /** @type {(file: File) => Promise<Outcome>} */
    async function add(file) {
        const { name, size } = file;
        if (size > LARGEST_ZIP) return { kind: "too large", limit: LARGEST_ZIP };
        const bytes = new Uint8Array(await file.arrayBuffer().catch(() => new ArrayBuffer(0)));
        if (bytes.length === 0) return { kind: "empty" };
        const { files, error } = engine.list(name, bytes);
        const flaw = error && flawOf(bytes);
        if (error) return flaw ? { kind: flaw } : { kind: "failed", cause: error };

        const others = zips.filter((zip) => zip.name !== name), again = others.length < zips.length;
        const missing = engine.inspect().assets.filter((asset) => asset.state === "failed")
            .map((asset) => asset.path)
            .concat(zips.find((zip) => zip.name === name)?.supplied ?? []);
        const plan = planZip(name, files, { scene, missing, zips: others });
        if (plan.files.length === 0) return { kind: "no files" };
        if (plan.models.length + plan.replaced.length + plan.supplied.length === 0)
            return { kind: "useless", files: plan.files, names: namesThatWork(plan.files, scene) };

        await engine.mount(plan, bytes, again);
        setZip(name, plan);
        const inUse = among(engine.inspect().assets.filter((a) => a.needed).map((a) => a.path));
        const seen = plan.replaced.some(({ path }) => inUse(path));
        if (seen || plan.models.length)
            byId("stage", HTMLElement).scrollIntoView({ block: "nearest" });
        return { kind: "added", plan, again, seen };
    }

    /** @type {(name: string) => Promise<Outcome>} */
    async function remove(name) {
        if (zips.some((zip) => zip.name === name)) await engine.unmount(name); // not twice
        setZip(name);
        return { kind: "removed" };
    }

    /** @param {string} name */
    function rowOf(name) {
        const row = element("li", ""), button = element("button", "", "×");
        button.setAttribute("aria-label", `Remove ${name}`);
        button.addEventListener("click", () => {
            tell.newAction();
            queue(name, "remove", () => remove(name));
        });
        row.append(element("span", "", name), button);
        return row;
    }

    /** @param {FileList | null | undefined} files */
    function addAll(files) {
        tell.newAction();
        if (!files?.length) tell.noFile();
        for (const file of files ?? []) queue(file.name, "add", () => add(file));
    }

    chooser.addEventListener("change", () => {
        if (chooser.files?.length) addAll(chooser.files);
        chooser.value = "";
    });
    addEventListener("dragover", () => document.body.classList.add("dragging"));
    addEventListener("dragleave", () => document.body.classList.remove("dragging"));
    addEventListener("drop", (event) => {
        document.body.classList.remove("dragging");
        if (!byId("files", HTMLElement).inert) addAll(event.dataTransfer?.files);
    });
}
