// Types for the JavaScript that Emscripten writes, and for what it gives imports.js.
declare module "*/engine-core.js" {
    export default function createCore(settings: object): Promise<Record<string, any>>;
}
declare const LibraryManager: { library: object };
declare function mergeInto(library: object, functions: Record<string, string>): void;
