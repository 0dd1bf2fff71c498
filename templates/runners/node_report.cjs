// @ts-check
// Writes the report of one run of a JavaScript test runner, in the format that crates/gates/src/runners/hooked.rs reads.
"use strict";

const { openSync, readFileSync, realpathSync, writeSync } = require("fs");
const path = require("path");

const root = realpathSync(path.join(__dirname, "..", ".."));

/** @param {string} file @returns {string} */
function inRepository(file) {
  return path.relative(root, file.startsWith("file:") ? require("url").fileURLToPath(file) : file);
}

/**
 * Whether a test file has to run. Any file may load tests from one that is not named like a test file.
 * @param {string} file @returns {boolean}
 */
function isWanted(file) {
  const lines = readFileSync(path.join(__dirname, "wanted"), "utf8").split("\n").filter(Boolean);
  const files = lines.map((line) => line.split("\t")[0]);
  const canSelect = files.length > 0 && files.every((wanted) => /[._-](test|spec)\.\w+$/.test(wanted));
  return !canSelect || files.includes(inRepository(file));
}

class Report {
  /** @param {string} runner */
  constructor(runner) {
    this.descriptor = openSync(path.join(__dirname, "reports", `hook.${process.pid}.${process.hrtime().join("")}`), "a");
    this.write({ event: "start", runner });
  }

  /** @param {object} event */
  write(event) {
    writeSync(this.descriptor, JSON.stringify(event) + "\n");
  }

  /**
   * @param {string | undefined} absoluteFile
   * @param {string[]} titles Those of its suites, then its own. None for a file as a whole.
   * @param {"passed" | "skipped" | "failed" | "not_loaded"} status
   * @param {string} reason
   */
  case(absoluteFile, titles, status, reason = "") {
    const file = absoluteFile ? inRepository(absoluteFile) : null;
    const name = (file ? [file, ...titles] : titles).join(" > ");
    this.write({ event: "case", name, function: name, file, status, reason: reason.slice(0, 300), is_new: true });
  }

  /** @param {boolean} isComplete */
  end(isComplete) {
    this.write({ event: "end", is_complete: isComplete });
  }
}

module.exports = { Report, isWanted };
