// Bundles the editor and Plotly, and gathers the licence of every package that ends up in a bundle.
import { build } from "esbuild";
import { readFileSync, writeFileSync } from "node:fs";

const out = "../gradclinic/web/views/static";
const { metafile } = await build({
  entryPoints: ["src/editor.js", "src/plotly.js"],
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  metafile: true,
  banner: { js: "/* Built from editor/src by `make editor`. Licences: NOTICES.txt */" },
});

const packages = Object.keys(metafile.inputs).flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
const notices = [...new Set(packages)].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`));
  return `${name} ${version}\n\n${readFileSync(`${folder}/LICENSE`, "utf8").trim()}\n`;
});
writeFileSync(`${out}/NOTICES.txt`, ["editor.js and plotly.js bundle the packages below.\n", ...notices].join(`\n${"-".repeat(80)}\n\n`));
