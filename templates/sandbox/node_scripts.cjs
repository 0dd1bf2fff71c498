// @ts-check
// Parts the install scripts of a Node project's dependencies from the project's own.
//
//   defer COMMAND...  runs a package manager's install. Dependencies' scripts run; those of the project, its
//                     workspace members and its linked folders are only noted, in the manager's order.
//   run               runs the scripts that were noted.
//
// No option of npm, pnpm or Yarn 1 makes that split, but each lets a program stand in for the shell of its scripts.
// Later Yarns have a shell built in, so their install runs every script, and nothing is noted.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

/** @typedef {Record<string, string | undefined>} Variables */
/** @typedef {{ folder: string, command: string, variables: Variables }} Script */

const NOTED = "node_modules/.forgecrew-scripts.jsonl";
// `npx` starts the package manager through the same shell, and `preinstall` prepares or guards the install itself.
const NEVER_DEFERRED = ["npx", "preinstall", "pnpm:devPreinstall"];
// What a manager tells a script about its package. Its other settings may hold a credential or the proxy's address.
const KEPT_VARIABLES =
  /^(PATH|NODE|NODE_PATH|INIT_CWD|npm_(package_.*|lifecycle_.*|(node_)?execpath|config_(node_gyp|user_agent)))$/;

/**
 * @param {string[]} command
 * @param {string} folder
 * @param {Variables} variables
 * @returns {number} The exit code.
 */
function execute(command, folder, variables) {
  const env = { ...process.env, ...variables };
  const ended = spawnSync(command[0], command.slice(1), { cwd: folder, env, stdio: "inherit" });
  if (ended.error) {
    console.error(`${command[0]} could not be started: ${ended.error.message}`);
    return 127;
  }
  return ended.status ?? 1;
}

/** @returns {Variables} What keeps node-gyp from downloading the headers that came with Node. */
function localHeaders() {
  const prefix = path.dirname(path.dirname(process.execPath));
  const hasHeaders = fs.existsSync(path.join(prefix, "include/node/node.h"));
  return hasHeaders && !process.env.npm_config_nodedir ? { npm_config_nodedir: prefix } : {};
}

/**
 * @param {string[]} install
 * @returns {number}
 */
function defer(install) {
  // In the home folder, since programs may not be allowed to start from the temporary one.
  const scratch = fs.mkdtempSync(path.join(os.homedir(), ".node-scripts-"));
  const shell = path.join(scratch, "shell");
  const notes = path.join(scratch, "notes");
  fs.writeFileSync(shell, '#!/bin/sh\nexec "$FORGECREW_NODE" "$FORGECREW_SCRIPTS" shell "$@"\n', { mode: 0o755 });
  fs.writeFileSync(notes, "");
  // A manager that finds everything installed runs no scripts, and keeps its copies of the tree's folders.
  if (fs.existsSync(NOTED)) {
    fs.rmSync("node_modules", { recursive: true });
  }

  const code = execute(install, ".", {
    ...localHeaders(),
    FORGECREW_NODE: process.execPath,
    FORGECREW_SCRIPTS: __filename,
    FORGECREW_ROOT: process.cwd(),
    FORGECREW_NOTES: notes,
    npm_config_script_shell: shell,
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
    ...settingsOfManager(install),
  });
  if (code === 0) {
    fs.mkdirSync("node_modules", { recursive: true });
    fs.copyFileSync(notes, NOTED);
    if (fs.existsSync("node_modules/.pnpm")) {
      openLinkedFiles(".");
    }
  }
  fs.rmSync(scratch, { recursive: true });
  return code;
}

/**
 * @param {string[]} install
 * @returns {Variables}
 */
function settingsOfManager(install) {
  if (install.some((word) => word.startsWith("pnpm"))) {
    return {
      // pnpm would put its store in the workspace, where an install with no network does not find it again.
      npm_config_store_dir: path.join(os.homedir(), ".local/share/pnpm/store"),
      npm_config_shell_emulator: "false",
    };
  }
  if (install.some((word) => word.startsWith("yarn@1"))) {
    const preload = JSON.stringify(path.join(__dirname, "node_yarn_shell.cjs"));
    return {
      // For root, Yarn would keep its cache outside the home folder.
      YARN_CACHE_FOLDER: path.join(os.homedir(), ".cache/yarn"),
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --require ${preload}`,
    };
  }
  return {};
}

/**
 * pnpm installs a `file:` folder as hard links, which it makes without opening the files. Opening them is what makes
 * a change to one call for a new install.
 * @param {string} folder
 */
function openLinkedFiles(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules" && entry.name !== ".git") {
      openLinkedFiles(file);
    } else if (entry.isFile() && fs.statSync(file).nlink > 1) {
      fs.closeSync(fs.openSync(file, "r"));
    }
  }
}

/**
 * Stands in for `sh`.
 * @param {string[]} shellArguments `-c` and the script.
 * @returns {number}
 */
function runOrNote(shellArguments) {
  const folder = path.relative(process.env.FORGECREW_ROOT ?? "", process.cwd());
  const parts = folder.split(path.sep);
  const isOwn = parts[0] !== ".." && !parts.includes("node_modules");
  const event = process.env.npm_lifecycle_event ?? "";
  if (!isOwn || NEVER_DEFERRED.includes(event) || process.env.FORGECREW_IN_SCRIPT) {
    // What a running script starts is a part of it.
    return execute(["sh", ...shellArguments], ".", event === "npx" ? {} : { FORGECREW_IN_SCRIPT: "1" });
  }

  const variables = Object.fromEntries(Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name)));
  /** @type {Script} */
  const script = { folder: folder || ".", command: shellArguments[shellArguments.length - 1], variables };
  fs.appendFileSync(process.env.FORGECREW_NOTES ?? "", `${JSON.stringify(script)}\n`);
  console.log(`The script \`${event}\` is left to \`build\`.`);
  return 0;
}

/**
 * A manager links only the programs that exist, and a member's script may just have built one.
 * @param {string} folder
 */
function linkPrograms(folder) {
  const text = fs.readFileSync(path.join(folder, "package.json"), "utf8");
  const { name = "", bin = {} } = JSON.parse(text.replace(/^\uFEFF/, ""));
  /** @type {Record<string, string>} */
  const programs = typeof bin === "string" ? { [name]: bin } : bin;
  for (const [program, file] of Object.entries(programs)) {
    const target = path.resolve(folder, file);
    const link = path.resolve("node_modules/.bin", path.basename(program));
    if (fs.existsSync(target) && !fs.existsSync(link)) {
      fs.mkdirSync(path.dirname(link), { recursive: true });
      fs.symlinkSync(path.relative(path.dirname(link), target), link);
    }
    if (fs.existsSync(target) && fs.realpathSync(link) === target) {
      fs.chmodSync(target, 0o755);
    }
  }
}

/** @returns {number} */
function runNoted() {
  for (const line of fs.readFileSync(NOTED, "utf8").split("\n").filter(Boolean)) {
    /** @type {Script} */
    const { folder, command, variables } = JSON.parse(line);
    console.log(`> ${variables.npm_lifecycle_event} in ${folder}: ${command}`);
    const code = execute(["sh", "-c", command], folder, { ...localHeaders(), ...variables });
    if (code !== 0) {
      return code;
    }
    if (folder !== ".") {
      linkPrograms(folder);
    }
  }
  return 0;
}

const [mode, ...rest] = process.argv.slice(2);
if (mode === "defer" && rest.length > 0) {
  process.exitCode = defer(rest);
} else if (mode === "run") {
  process.exitCode = runNoted();
} else if (mode === "shell") {
  process.exitCode = runOrNote(rest);
} else {
  console.error("Usage: node_scripts.cjs defer COMMAND... | run");
  process.exitCode = 2;
}
