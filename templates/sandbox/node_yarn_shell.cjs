// @ts-check
// Loaded into Yarn 1, whose install does not heed `script-shell`, to make it do so. See `node_scripts.cjs`.
"use strict";

const childProcess = require("node:child_process");

const spawn = childProcess.spawn;

/**
 * @param {string} command
 * @param {string[]} commandArguments
 * @param {import("node:child_process").SpawnOptions} [options]
 */
function spawnWithScriptShell(command, commandArguments, options) {
  if (options?.shell === true && options.env?.npm_lifecycle_event) {
    return spawn(command, commandArguments, { ...options, shell: process.env.npm_config_script_shell });
  }
  return Reflect.apply(spawn, childProcess, arguments);
}

if (!process.env.FORGECREW_IN_SCRIPT) {
  Object.assign(childProcess, { spawn: spawnWithScriptShell });
}
