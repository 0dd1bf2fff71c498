//! Each ecosystem's real toolchain, on a small project with no settings that needs no registry.
//! `.ci/toolchains` installs them.

use std::fs;

use super::branch_off;
use crate::support::desk::Desk;
use crate::support::project::Files;
use crate::support::util::{holds, required};

/// A project whose `add` subtracts, which its one test does not notice.
struct Sample<'a> {
    other_files: Files<'a>,
    /// Has `a - b` in it.
    source: (&'a str, &'a str),
    test: (&'a str, &'a str),
    /// The files with which it has a second test, that `add(2, 3)` is 5.
    with_a_new_test: Files<'a>,
}

async fn with_the_toolchains(files: Files<'_>) -> Desk {
    let mut desk = branch_off(files).await;
    fs::write(desk.bot.config_file(), "sandbox.kind = 'bubblewrap'").unwrap();
    desk.bot.env("PATH", &format!("{}:{}", required("PATH"), required("FORGECREW_TEST_TOOLCHAINS")));
    desk
}

async fn passes_a_sound_change_fails_a_broken_one_and_proves_a_fix(sample: Sample<'_>) {
    let (path, source) = sample.source;
    let desk = with_the_toolchains(&[sample.other_files, &[sample.source, sample.test]].concat()).await;

    let mended = source.replace(" - ", " + ");
    let output = desk.propose(&[&[(path, mended.as_str())], sample.with_a_new_test].concat()).await;
    assert_eq!(output.evidence("tests")["outcome"], "passed", "{output:?}");
    holds(output.evidence("tests")["summary"].as_str().unwrap(), &["2 tests"]);
    assert_eq!(output.verdict("proof"), "passed: proved", "{output:?}");

    desk.start_again();
    let output = desk.propose(&[(path, &source.replace(" - ", " + 1 + "))]).await;
    assert_eq!(output.verdict("tests"), "failed: tests_failed", "{output:?}");
}

macro_rules! samples {
    ($($name:ident: $sample:expr),* $(,)?) => {$(
        #[tokio::test]
        #[ignore = "needs bubblewrap and .ci/toolchains"]
        async fn $name() {
            passes_a_sound_change_fails_a_broken_one_and_proves_a_fix($sample).await;
        }
    )*};
}

const JAVA_SOURCE: (&str, &str) =
    ("src/main/java/Add.java", "public class Add {\n  static int add(int a, int b) { return a - b; }\n}\n");
const JAVA_TEST: (&str, &str) = (
    "src/test/java/ZeroTest.java",
    "public class ZeroTest {\n  @org.junit.Test public void zero() { org.junit.Assert.assertEquals(0, Add.add(0, 0)); }\n}\n",
);
const NEW_JAVA_TEST: (&str, &str) = (
    "src/test/java/SumTest.java",
    "public class SumTest {\n  @org.junit.Test public void sum() { org.junit.Assert.assertEquals(5, Add.add(2, 3)); }\n}\n",
);
/// Debian's packages stand in for Maven Central.
const POM: &str = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>add</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<repositories><repository><id>central</id><url>file:///usr/share/maven-repo</url></repository></repositories>
<pluginRepositories><pluginRepository><id>central</id><url>file:///usr/share/maven-repo</url></pluginRepository></pluginRepositories>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-compiler-plugin</artifactId><version>3.10.1</version></plugin>
<plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.0</version></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><version>2.22.3</version></plugin></plugins></build></project>";
const GRADLE_BUILD: &str = "plugins { id 'java' }\nrepositories { maven { url = 'file:///usr/share/maven-repo' } }\n\
                            dependencies { testImplementation 'junit:junit:4.x' }\n";

const C_SOURCE: (&str, &str) = ("add.c", "int add(int a, int b) { return a - b; }\n");
const C_TEST: (&str, &str) = ("tests/zero.c", "int add(int, int);\nint main(void) { return add(0, 0) != 0; }\n");
const NEW_C_TEST: (&str, &str) = ("tests/sum.c", "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n");
const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(add C)\noption(ADD_BUILD_TESTS \"Tests\" OFF)\n\
    if(ADD_BUILD_TESTS)\nenable_testing()\nfile(GLOB tests tests/*.c)\nforeach(test ${tests})\n\
    get_filename_component(name ${test} NAME_WE)\nadd_executable(${name} ${test} add.c)\nadd_test(NAME ${name} COMMAND ${name})\n\
    endforeach()\nendif()\n";

const RUBY_SOURCE: (&str, &str) = ("lib/add.rb", "def add(a, b)\n  a - b\nend\n");
const RAKEFILE: (&str, &str) =
    ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n");
const JAVASCRIPT_SOURCE: (&str, &str) = ("add.js", "export const add = (a, b) => a - b;\n");
const PYTHON_SOURCE: (&str, &str) = ("add.py", "def add(a, b):\n    return a - b\n");
const PYTHON_TEST: (&str, &str) = (
    "test_zero.py",
    "import unittest, add\nclass Zero(unittest.TestCase):\n    def test_zero(self):\n        self.assertEqual(add.add(0, 0), 0)\n",
);
const NEW_PYTHON_TEST: (&str, &str) = (
    "test_sum.py",
    "import unittest, add\nclass Sum(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(add.add(2, 3), 5)\n",
);

samples! {
    slow_go: Sample {
        other_files: &[("go.mod", "module add\n\ngo 1.20\n")],
        source: ("add.go", "package add\n\nfunc Add(a, b int) int { return a - b }\n"),
        test: ("zero_test.go", "package add\n\nimport \"testing\"\n\nfunc TestZero(t *testing.T) {\n\tif Add(0, 0) != 0 {\n\t\tt.Fail()\n\t}\n}\n"),
        with_a_new_test: &[("sum_test.go", "package add\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n")],
    },
    slow_maven: Sample { other_files: &[("pom.xml", POM)], source: JAVA_SOURCE, test: JAVA_TEST, with_a_new_test: &[NEW_JAVA_TEST] },
    slow_gradle: Sample {
        other_files: &[("build.gradle", GRADLE_BUILD)],
        source: JAVA_SOURCE,
        test: JAVA_TEST,
        with_a_new_test: &[NEW_JAVA_TEST],
    },
    slow_cmake: Sample { other_files: &[("CMakeLists.txt", CMAKE_LISTS)], source: C_SOURCE, test: C_TEST, with_a_new_test: &[NEW_C_TEST] },
    slow_meson: Sample {
        other_files: &[
            ("meson.build", "project('add', 'c')\nadd = files('add.c')\nsubdir('tests')\n"),
            ("tests/meson.build", "test('zero', executable('zero', 'zero.c', add))\n"),
        ],
        source: C_SOURCE,
        test: C_TEST,
        with_a_new_test: &[
            NEW_C_TEST,
            ("tests/meson.build", "test('zero', executable('zero', 'zero.c', add))\ntest('sum', executable('sum', 'sum.c', add))\n"),
        ],
    },
    slow_mix: Sample {
        other_files: &[
            ("mix.exs", "defmodule Add.MixProject do\n  use Mix.Project\n  def project, do: [app: :add, version: \"1.0.0\"]\nend\n"),
            ("test/test_helper.exs", "ExUnit.start()\n"),
            ("package.json", r#"{"scripts": {"test": "true"}}"#),
        ],
        source: ("lib/add.ex", "defmodule Add do\n  def add(a, b), do: a - b\nend\n"),
        test: ("test/zero_test.exs", "defmodule ZeroTest do\n  use ExUnit.Case\n  test \"a \\\"zero\\\"\", do: assert(Add.add(0, 0) == 0)\nend\n"),
        with_a_new_test: &[("test/sum_test.exs", "defmodule SumTest do\n  use ExUnit.Case\n  test \"a sum\", do: assert(Add.add(2, 3) == 5)\nend\n")],
    },
    slow_rspec: Sample {
        other_files: &[("Gemfile", "gem 'rspec'\n")],
        source: RUBY_SOURCE,
        test: ("spec/zero_spec.rb", "require 'add'\ndescribe 'add' do\n  it 'keeps a \"zero\"' do\n    expect(add(0, 0)).to eq 0\n  end\nend\n"),
        with_a_new_test: &[("spec/sum_spec.rb", "require 'add'\ndescribe 'add' do\n  it 'sums' do\n    expect(add(2, 3)).to eq 5\n  end\nend\n")],
    },
    slow_minitest: Sample {
        other_files: &[("Gemfile", "gem 'minitest'\ngem 'rake'\n"), RAKEFILE],
        source: RUBY_SOURCE,
        test: ("test/zero_test.rb", "require 'minitest/autorun'\nrequire 'add'\nclass Zero < Minitest::Test\n  def test_zero\n    assert_equal 0, add(0, 0)\n  end\nend\n"),
        with_a_new_test: &[("test/sum_test.rb", "class Sum < Minitest::Test\n  def test_sum\n    assert_equal 5, add(2, 3)\n  end\nend\n"), ("test/a_test.rb", "require 'minitest/autorun'\n")],
    },
    slow_test_unit: Sample {
        other_files: &[("Gemfile", "gem 'test-unit'\n")],
        source: RUBY_SOURCE,
        test: ("test/a_test.rb", "require 'test/unit'\nrequire 'add'\nclass Zero < Test::Unit::TestCase\n  def test_zero\n    assert_equal 0, add(0, 0)\n  end\nend\n"),
        with_a_new_test: &[("test/sum_test.rb", "class Sum < Test::Unit::TestCase\n  def test_sum\n    assert_equal 5, add(2, 3)\n  end\nend\n")],
    },
    slow_composer: Sample {
        other_files: &[
            ("composer.json", r#"{"autoload": {"classmap": ["src"]}, "repositories": [{"packagist.org": false}]}"#),
            ("phpunit.xml", r#"<phpunit bootstrap="vendor/autoload.php"><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>"#),
        ],
        source: ("src/Add.php", "<?php\nclass Add { static function of($a, $b) { return $a - $b; } }\n"),
        test: ("tests/ZeroTest.php", "<?php\nclass ZeroTest extends PHPUnit\\Framework\\TestCase { function testZero() { $this->assertSame(0, Add::of(0, 0)); } }\n"),
        with_a_new_test: &[("tests/SumTest.php", "<?php\nclass SumTest extends PHPUnit\\Framework\\TestCase { function testSum() { $this->assertSame(5, Add::of(2, 3)); } }\n")],
    },
    slow_bun: Sample {
        other_files: &[("package.json", r#"{"scripts": {"test": "bun test"}}"#)],
        source: JAVASCRIPT_SOURCE,
        test: ("zero.test.js", "import { add } from './add.js';\ntest('zero', () => expect(add(0, 0)).toBe(0));\n"),
        with_a_new_test: &[("sum.test.js", "import { add } from './add.js';\ntest('sum', () => expect(add(2, 3)).toBe(5));\n")],
    },
    slow_npm: Sample {
        other_files: &[("package.json", r#"{"type": "module", "scripts": {"test": "node --test"}}"#)],
        source: JAVASCRIPT_SOURCE,
        test: NODE_TEST,
        with_a_new_test: &[("sum.test.js", &NODE_TEST.1.replace("'zero'", "'sum'").replace("(0, 0), 0", "(2, 3), 5"))],
    },
    slow_just: Sample {
        other_files: &[("justfile", "test *options:\n    python3 -m unittest {{options}}\n")],
        source: PYTHON_SOURCE,
        test: PYTHON_TEST,
        with_a_new_test: &[NEW_PYTHON_TEST],
    },
    slow_make: Sample {
        other_files: &[("Makefile", "test:\n\tpython3 -m unittest\n")],
        source: PYTHON_SOURCE,
        test: PYTHON_TEST,
        with_a_new_test: &[NEW_PYTHON_TEST],
    },
    slow_dotnet: Sample {
        other_files: &[
            ("Add.TestAdapter.csproj", include_str!("../../dotnet/Add.TestAdapter.csproj")),
            ("Adapter.cs", include_str!("../../dotnet/Adapter.cs")),
            ("nuget.config", "<configuration><packageSources><clear /></packageSources></configuration>"),
        ],
        source: ("Add.cs", "static class Add {\n  public static int Of(int a, int b) { return a - b; }\n}\n"),
        test: ("ZeroTests.cs", "class ZeroTests {\n  [Fact] public static bool Zero() { return Add.Of(0, 0) == 0; }\n}\n"),
        with_a_new_test: &[("SumTests.cs", "class SumTests {\n  [Fact] public static bool Sum() { return Add.Of(2, 3) == 5; }\n}\n")],
    },
}

const NODE_TEST: (&str, &str) = (
    "zero.test.js",
    "import test from 'node:test';\nimport assert from 'node:assert';\nimport { add } from './add.js';\n\
     test('zero', () => assert.equal(add(0, 0), 0));\n",
);

#[tokio::test]
#[ignore = "needs python3 and npm"]
async fn a_change_is_tried_by_the_suite_of_its_own_language_or_is_said_not_to_be() {
    let web = [
        ("web/package.json", r#"{"type": "module", "scripts": {"test": "node --test"}}"#),
        ("web/add.js", JAVASCRIPT_SOURCE.1),
        ("web/zero.test.js", NODE_TEST.1),
    ];
    let desk = branch_off(&[&[PYTHON_SOURCE, PYTHON_TEST], &web[..]].concat()).await;

    let output = desk.propose(&[("web/add.js", "export const add = (a, b) => 1;\n")]).await;
    assert_eq!(output.verdict("tests"), "failed: tests_failed", "{output:?}");

    desk.start_again();
    let output = desk.propose(&[("add.py", "def add(a, b):\n    return a + b\n")]).await;
    holds(output.evidence("tests")["summary"].as_str().unwrap(), &["python3 -m unittest", "does not touch them: web"]);

    let output = desk.propose(&[("native/add.go", "package add\n")]).await;
    assert_eq!(output.verdict("tests"), "warned: partly_untested", "{output:?}");
    assert_eq!(output.findings("tests"), ["native/add.go:0 untested"]);
}

#[tokio::test]
#[ignore = "needs npm"]
async fn what_keeps_a_project_from_starting_is_named_with_its_remedy() {
    let manifest = ("package.json", r#"{"scripts": {"test": "true"}, "dependencies": {"helper": "file:helper"}}"#);
    let helper = ("helper/package.json", r#"{"name": "helper", "version": "1.0.0"}"#);
    let lock = ("package-lock.json", r#"{"lockfileVersion": 3, "packages": {}}"#);
    for (files, words) in [
        (
            &[manifest, helper, lock, (".nvmrc", "v2\r\n")][..],
            &["Run `npm install`", ".nvmrc names node 2, but", "node@2"][..],
        ),
        (&[("package.json", "{\"scripts\": ")], &["`package.json` cannot be read: EOF", "Mend it"]),
        (&[("justfile", "test:\n    true\n")], &["`just` is not installed", "mise use --global just"]),
    ] {
        let desk = branch_off(files).await;
        desk.bot.cli(&["doctor", "--repo", desk.repo()]).await.says(1, words);
    }
}
