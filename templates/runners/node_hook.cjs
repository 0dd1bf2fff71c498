// @ts-check
// Every Node.js process of the test command loads this. In jest and mocha it attaches a reporter.
"use strict";

const fs = require("fs");
const path = require("path");
const { Report, isWanted } = require("./node_report.cjs");

/** Has jest write its JSON report, and passes that on as jest ends. */
function attachToJest() {
  const report = new Report("jest");
  const ownOption = process.argv.findIndex((argument) => /^--output-?file\b/i.test(argument));
  let resultFile = path.join(__dirname, `jest.${process.pid}.json`);
  if (ownOption < 0) {
    process.argv.splice(2, 0, "--json", `--outputFile=${resultFile}`);
  } else {
    resultFile = path.resolve(process.argv[ownOption].split("=")[1] || process.argv[ownOption + 1]);
    fs.rmSync(resultFile, { force: true });
  }
  process.on("exit", () => {
    if (!fs.existsSync(resultFile)) {
      return;
    }
    const results = JSON.parse(fs.readFileSync(resultFile, "utf8"));
    for (const file of results.testResults) {
      if (file.status === "failed" && file.assertionResults.length === 0) {
        report.case(file.name, [], "not_loaded");
      }
      for (const test of file.assertionResults) {
        const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
        report.case(file.name, [...test.ancestorTitles, test.title], status, (test.failureMessages || [])[0]);
      }
    }
    report.end(!results.wasInterrupted && results.testResults.length >= results.numTotalTestSuites);
  });
}

/** @param {any} Mocha */
function attachToMocha(Mocha) {
  const report = new Report("mocha");
  const run = Mocha.Runner.prototype.run;
  /** @param {unknown[]} options */
  Mocha.Runner.prototype.run = function (...options) {
    Mocha.Runner.prototype.run = run;
    let finished = 0;
    /** @param {"passed" | "skipped" | "failed"} status */
    const listener = (status) => (/** @type {any} */ test, /** @type {unknown} */ error) => {
      report.case(test.file, test.titlePath(), status, error ? String(error) : "");
    };
    this.on("pass", listener("passed")).on("pending", listener("skipped")).on("fail", listener("failed"));
    this.on("test end", () => (finished += 1));
    this.on("end", () => report.end(finished >= this.total));
    return run.apply(this, options);
  };
  const loadFiles = Mocha.prototype.loadFilesAsync;
  /** @param {unknown[]} options */
  Mocha.prototype.loadFilesAsync = async function (...options) {
    let loading = "";
    this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ file) => (loading = file));
    try {
      return await loadFiles.apply(this, options);
    } catch (error) {
      report.case(path.resolve(loading), [], "not_loaded");
      throw error;
    }
  };
}

const script = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
if (process.env.CREW_NODE_TEST && process.env.NODE_TEST_CONTEXT) {
  // This is the process of one file under `node --test`.
  delete process.env.CREW_NODE_TEST;
  if (script && !isWanted(script)) {
    process.exit(0);
  }
} else if (process.env.CREW_HOOKS) {
  if (/\/jest(-cli)?\/bin\/jest(\.js)?$/.test(script)) {
    delete process.env.CREW_HOOKS;
    attachToJest();
  } else if (/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/.test(script)) {
    // With options for Node.js, mocha only starts another process, which is then the one that reports.
    const Mocha = require(script.replace(/\/(bin|lib\/cli)\/[^/]+$/, "/lib/mocha.js"));
    const chooseInterface = Mocha.prototype.ui;
    /** @param {unknown[]} options */
    Mocha.prototype.ui = function (...options) {
      if (process.env.CREW_HOOKS) {
        delete process.env.CREW_HOOKS;
        attachToMocha(Mocha);
      }
      return chooseInterface.apply(this, options);
    };
  } else {
    // The shim has taken itself off PATH, and the scripts that npm starts need it.
    process.env.PATH = `${path.join(__dirname, "bin")}${path.delimiter}${process.env.PATH}`;
  }
}
