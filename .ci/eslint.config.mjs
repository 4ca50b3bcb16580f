// ESLint's settings for the playground and the explorer. Its ready-made lists of rules and globals are separate packages.
const each = (words, value) => Object.fromEntries(words.trim().split(/\s+/).map((word) => [word, value]));

export default [
  {
    languageOptions: {
      globals: each(`addEventListener devicePixelRatio document getComputedStyle getSelection history ImageData location
        matchMedia navigator Option performance requestAnimationFrame self setTimeout URL URLSearchParams Voxels Worker`, "readonly"),
    },
    rules: {
      ...each(`array-callback-return eqeqeq for-direction no-async-promise-executor no-compare-neg-zero no-cond-assign
        no-const-assign no-constant-binary-expression no-constant-condition no-dupe-class-members no-dupe-else-if no-dupe-keys
        no-duplicate-imports no-empty no-eval no-fallthrough no-implied-eval no-import-assign no-invalid-regexp
        no-loss-of-precision no-redeclare no-self-assign no-self-compare no-shadow no-sparse-arrays no-undef
        no-unexpected-multiline no-unreachable no-unsafe-negation no-unsafe-optional-chaining no-unused-private-class-members
        no-unused-vars no-useless-assignment no-useless-escape no-var prefer-const use-isnan valid-typeof`, "error"),
      "no-restricted-properties": ["error", {property: "innerHTML", message: "Text must stay text."}],
    },
  },
  {files: ["docs/explorer.js", "playground/voxels.js"], languageOptions: {sourceType: "script"}},
];
