// The list of assets, and the budget that decides which of them stay.
import { byId, element, setText, sizeText, someOf } from "./dom.js";
import { plainCause } from "./messages.js";

/** @typedef {import("./engine.js").Asset} Asset */

const SMALLEST_SCALE = 65536; // bytes
const LINGER_MS = 2500; // an unloaded asset's row stays this long, so that it is seen to go

/** @type {Record<string, string>} */
const STATUS_WORDS = {
    held: "in use", cached: "cached", loading: "loading", failed: "failed",
    cancelled: "cancelled", unloaded: "unloaded",
};

/**
 * None for a load that was cancelled, or that failed for a level that was left: those have no data.
 * @param {Asset} asset
 */
function statusOf({ state, needed }) {
    if (state === "ready") return needed ? "held" : "cached";
    return needed || state === "loading" ? state : null;
}

/** @type {(asset: Asset, inUse: Set<string>) => string} */
function detailOf(asset, inUse) {
    if (asset.state === "failed") return plainCause(asset.error, asset.path);
    if (!asset.needed) return "this level does not need it";
    const names = asset.holders.filter((path) => inUse.has(path))
        .map((path) => path.slice(path.lastIndexOf("/") + 1)).sort();
    if (asset.refs) names.unshift(asset.refs > 1 ? `the level, ${asset.refs} times` : "the level");
    return `used by ${someOf(names)}`;
}

/** @type {(row: HTMLElement, status: string, cost: number, detail: string) => void} */
function fillRow(row, status, cost, detail) {
    row.className = status;
    setText(row.children[0], STATUS_WORDS[status]);
    setText(row.children[2], cost ? sizeText(cost) : "");
    setText(row.children[3], detail);
}

/** @param {(bytes: number) => void} setBudget */
export function createAssetsPanel(setBudget) {
    const list = byId("assets", HTMLElement);
    const slider = byId("budget", HTMLInputElement);
    /** @type {Map<string, {row: HTMLElement, seen: number}>} */
    const rows = new Map();

    function applyBudget() {
        const unlimited = slider.value === slider.max;
        const text = unlimited ? "no limit" : sizeText(slider.valueAsNumber);
        setBudget(unlimited ? 0 : Math.max(1, slider.valueAsNumber)); // 0 would mean none
        setText(byId("budget-text", HTMLElement), text);
        slider.setAttribute("aria-valuetext", text);
    }
    slider.addEventListener("input", applyBudget);
    applyBudget();

    /**
     * The slider and the bar behind it have one scale, which follows the assets.
     * @param {Asset[]} assets
     */
    function showBudget(assets) {
        const totals = { held: 0, cached: 0 };
        for (const asset of assets) totals[asset.needed ? "held" : "cached"] += asset.cost;
        const unlimited = slider.value === slider.max;
        const needed = Math.max(SMALLEST_SCALE, 1.1 * (totals.held + totals.cached));
        if (unlimited || needed > Number(slider.max))
            slider.max = String(2 ** Math.ceil(Math.log2(needed)));
        if (unlimited) slider.value = slider.max;
        for (const [kind, bytes] of Object.entries(totals)) {
            byId(`${kind}-bar`, HTMLElement).style.width = `${100 * bytes / Number(slider.max)}%`;
            setText(byId(`${kind}-bytes`, HTMLElement), sizeText(bytes));
        }
        byId("over-budget", HTMLElement).hidden = unlimited || totals.held <= slider.valueAsNumber;
    }

    /** @param {string} path */
    function addRow(path) {
        const row = element("li", "");
        row.dataset.path = path;
        row.append(element("span", "status"), element("span", "path", path),
            element("span", "cost"), element("span", "holders"));
        const next = [...rows.keys()].filter((other) => other > path).sort()[0];
        list.insertBefore(row, rows.get(next)?.row ?? null);
        return row;
    }

    /** @type {(assets: Asset[], now: number) => void} */
    return (all, now) => {
        const assets = all.filter(statusOf);
        const inUse = new Set(assets.filter(({ needed }) => needed).map(({ path }) => path));
        for (const asset of assets) {
            const row = rows.get(asset.path)?.row ?? addRow(asset.path);
            rows.set(asset.path, { row, seen: now });
            fillRow(row, statusOf(asset) ?? "", asset.cost, detailOf(asset, inUse));
        }
        for (const [path, { row, seen }] of rows) {
            if (seen === now) continue;
            const hadData = ["held", "cached", "unloaded"].includes(row.className);
            fillRow(row, hadData ? "unloaded" : "cancelled", 0, "it takes no memory");
            if (now - seen < LINGER_MS) continue;
            row.remove();
            rows.delete(path);
        }
        showBudget(assets);
        const counts = Object.entries(STATUS_WORDS).map(([status, word]) =>
            ({ word, count: assets.filter((asset) => statusOf(asset) === status).length }));
        setText(byId("asset-count", HTMLElement),
            counts.filter(({ count }) => count).map((it) => `${it.count} ${it.word}`).join(", "));
    };
}
