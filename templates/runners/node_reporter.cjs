// @ts-check
// A reporter for `node --test`.
"use strict";

const path = require("path");
const { Report } = require("./node_report.cjs");

/** @param {AsyncIterable<{type: string, data: any}>} events */
module.exports = async function* reportTests(events) {
  const report = new Report("node --test");
  /** @type {string[]} The titles of the test at hand and of those around it. */
  const titles = [];
  let isComplete = true;
  for await (const { type, data } of events) {
    if (type === "test:start") {
      titles.length = data.nesting;
      titles.push(data.name);
    }
    if (type !== "test:pass" && type !== "test:fail") {
      continue;
    }
    const error = data.details.error;
    const isSkipped = data.skip !== undefined || data.todo !== undefined;
    // A file stands for itself if it reported no test, or if its process failed. Only the second is a result.
    if (data.nesting === 0 && path.resolve(data.name) === data.file) {
      if (error) {
        report.case(data.file, [], "not_loaded");
      }
    } else if (error && !isSkipped) {
      isComplete = isComplete && error.failureType !== "cancelledByParent";
      if (data.details.type !== "suite" || error.failureType !== "subtestsFailed") {
        report.case(data.file, titles.slice(0, data.nesting + 1), "failed", String(error.cause || error));
      }
    } else if (data.details.type !== "suite") {
      report.case(data.file, titles.slice(0, data.nesting + 1), isSkipped ? "skipped" : "passed");
    }
  }
  report.end(isComplete);
};
