// A map of the heap: its live blocks in the order of their addresses, coloured by what they hold.
import { byId, element, setText, sizeText } from "./dom.js";

/** @typedef {import("./engine.js").Block} Block */

/** @type {Record<string, [string, string]>} each label of the engine's, in words and in colour */
const KINDS = {
    models: ["models", "#5aa9ff"], materials: ["materials", "#c792ff"],
    textures: ["textures", "#ffb454"], level: ["the level's objects", "#5fd39a"],
    frame: ["the list of things to draw", "#ff7a90"], cache: ["keeping track of assets", "#8794ab"],
    files: ["your ZIPs", "#e8e36b"], picture: ["the scene's pixels", "#46536b"],
};
const CELL = 9; // pixels
const LONGEST_GAP = 3; // cells

/**
 * The cells of the map, each a block or a gap.
 * @param {Block[]} blocks sorted by address
 * @param {number} unit bytes in a cell
 * @param {number} longest cells for one block, or the picture alone would fill the map
 */
function layOut(blocks, unit, longest) {
    /** @type {(Block | null)[]} */
    const cells = [];
    let next = Math.floor((blocks[0]?.address ?? 0) / unit);
    for (const block of blocks) {
        const first = Math.max(next, Math.floor(block.address / unit));
        const end = Math.max(first, Math.ceil((block.address + block.size) / unit));
        cells.push(...Array(Math.min(first - next, LONGEST_GAP)).fill(null),
            ...Array(Math.min(end - first, longest)).fill(block));
        next = end;
    }
    return cells;
}

export function createHeapPanel() {
    const canvas = byId("heap", HTMLCanvasElement);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const amounts = new Map(Object.entries(KINDS).map(([label, [words, colour]]) => {
        const item = element("li", "", `${words} `);
        item.style.setProperty("--swatch", colour);
        item.dataset.label = label;
        byId("heap-legend", HTMLElement).append(item);
        return [label, item.appendChild(element("b", ""))];
    }));
    /** @type {(Block | null)[]} */
    let cells = [];
    let columns = 1;

    canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
        const block = cells[Math.floor(offsetY / CELL) * columns + Math.floor(offsetX / CELL)];
        canvas.title = block
            ? `${KINDS[block.label][0]}: ${sizeText(block.size)} at 0x${block.address.toString(16)}`
            : "";
    });

    /** @param {import("./engine.js").Snapshot} snapshot */
    return ({ blocks, used, capacity }) => {
        columns = Math.max(1, Math.floor(canvas.clientWidth / CELL));
        const room = columns * Math.max(1, Math.floor(canvas.clientHeight / CELL));
        let unit = 128;
        blocks.sort((a, b) => a.address - b.address);
        while ((cells = layOut(blocks, unit, Math.ceil(room / 32))).length > room) unit *= 2;

        canvas.width = canvas.clientWidth * devicePixelRatio;
        canvas.height = canvas.clientHeight * devicePixelRatio;
        context.scale(devicePixelRatio, devicePixelRatio);
        for (let i = 0; i < room; i++) {
            const block = cells[i];
            const joined = block && block === cells[i + 1] && (i + 1) % columns;
            context.fillStyle = block ? KINDS[block.label][1] : "#1a2130";
            context.fillRect(i % columns * CELL, Math.floor(i / columns) * CELL,
                joined ? CELL : CELL - 2, CELL - 2);
        }

        for (const [label, amount] of amounts) {
            const own = blocks.filter((block) => block.label === label);
            setText(amount, sizeText(own.reduce((sum, block) => sum + block.size, 0)));
        }
        setText(byId("heap-totals", HTMLElement),
            `${sizeText(used)} taken of ${sizeText(capacity)}, in ${blocks.length} blocks`);
        setText(byId("heap-unit", HTMLElement), sizeText(unit));
    };
}
