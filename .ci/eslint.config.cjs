// ESLint's recommended rules. Names that are not defined are left to TypeScript, which knows the
// browser's.
module.exports = [
    require("@eslint/js").configs.recommended,
    { rules: { "no-undef": "off", eqeqeq: "error", "max-len": ["error", 100] } },
];
