// The run that the extension is part of: its settings, from pi.py, and its folder, which run_folder.py describes.
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const settings = JSON.parse(process.env.LCS_PI);
export const runFolder = process.env.LCS_RUN;
process.env.LCS_PI_OWNER ??= String(process.pid); // a pi that this one starts inherits it
export const isSubAgent = process.env.LCS_PI_OWNER !== String(process.pid);

// Older versions of pi, such as the one in little-coder, have their packages under another name.
export const importFromPi = (name) => import(`@earendil-works/${name}`).catch(() => import(`@mariozechner/${name}`));

export function readProxyState() {
  try {
    return JSON.parse(readFileSync(join(runFolder, "line.json"), "utf8"));
  } catch {
    return { left: "", right: "", notices: [], status: {}, requests: 0 };
  }
}

export function writeRunFile(name, text) {
  const file = join(runFolder, name);
  writeFileSync(`${file}.part`, text, { mode: 0o600 });
  try {
    renameSync(`${file}.part`, file);
  } catch {
    // Windows replaces no file that another process has open. lcs takes an empty one for an absent one.
    writeFileSync(file, text, { mode: 0o600 });
    rmSync(`${file}.part`, { force: true });
  }
}
