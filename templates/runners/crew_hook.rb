# frozen_string_literal: true

# Has RSpec, Minitest and test-unit write each test's result, a line of JSON each. Every Ruby process loads this file. It requires
# no library, as that would fix the library's version before Bundler has chosen one.
module CrewHook
  FOLDER = File.expand_path('..', __dir__)
  ROOT = File.expand_path('../..', FOLDER)

  class << self
    def start(runner)
      # A process that a test starts is no runner of the suite's.
      return unless ENV.delete('CREW_HOOKS')

      @file = File.join(FOLDER, 'reports', "hook.#{Process.pid}")
      write(event: 'start', runner: runner)
    end

    def result(name, file, status, error = nil)
      file &&= File.expand_path(file).delete_prefix("#{ROOT}/")
      reason = error ? "#{error.class}: #{error.message}" : ''
      write(event: 'case', name: name, function: name, file: file, status: status, reason: reason, is_new: true)
    end

    def finish(is_complete)
      write(event: 'end', is_complete: is_complete)
    end

    private

    def write(fields)
      return unless @file

      pairs = fields.compact.map { |key, value| %("#{key}": #{value.is_a?(String) ? quoted(value) : value}) }
      File.write(@file, "{#{pairs.join(', ')}}\n", mode: 'a')
    end

    def quoted(text)
      plain = text.dup.force_encoding('UTF-8').scrub[0, 1000].gsub(/[[:cntrl:]]/, ' ')
      %("#{plain.gsub(/["\\]/) { |special| "\\#{special}" }}")
    end
  end

  # Goes in front of RSpec::Core::Reporter.
  module RSpecReporter
    def start(expected_count, *)
      CrewHook.start('rspec')
      @crew_tests_left = expected_count
      super
    end

    def example_finished(example)
      outcome = example.execution_result
      status = { passed: 'passed', failed: 'failed' }.fetch(outcome.status, 'skipped')
      CrewHook.result(example.full_description, example.metadata[:rerun_file_path], status, outcome.exception)
      @crew_tests_left -= 1
      super
    end

    def finish
      CrewHook.finish(@crew_tests_left&.zero? && !RSpec.world.non_example_failure)
      super
    end
  end

  # Goes in front of Minitest::CompositeReporter.
  module MinitestReporter
    def start
      CrewHook.start('minitest')
      super
    end

    def record(result)
      status = result.passed? ? 'passed' : 'failed'
      # A test that is written as a spec is numbered by its place in the file.
      name = "#{result.klass}##{result.name.sub(/\Atest_\d{4}_/, '')}"
      CrewHook.result(name, result.source_location.first, result.skipped? ? 'skipped' : status, result.failure&.error)
      super
    end

    def report
      CrewHook.finish(true)
      super
    end
  end

  # Goes in front of Test::Unit::UI::TestRunnerMediator.
  module TestUnitMediator
    def run
      CrewHook.start('test-unit')
      faults = []
      add_listener(Test::Unit::TestResult::FAULT) { |fault| faults << fault }
      add_listener(Test::Unit::TestCase::FINISHED_OBJECT) { |test| crew_result(test, faults.slice!(0..)) }
      super.tap { CrewHook.finish(true) }
    end

    def crew_result(test, faults)
      failure = faults.find(&:critical?)
      is_skipped = faults.any? { |fault| %w[Omission Pending].include?(fault.label) }
      status = failure ? 'failed' : 'passed'
      error = failure.exception if failure.respond_to?(:exception)
      file = test.method(test.method_name).source_location&.first
      CrewHook.result(test.name, file, is_skipped ? 'skipped' : status, error)
    end
  end

  PATCHES = {
    'RSpec::Core::Reporter' => RSpecReporter,
    'Minitest::CompositeReporter' => MinitestReporter,
    'Test::Unit::UI::TestRunnerMediator' => TestUnitMediator
  }.freeze
  NAME = Module.instance_method(:name)

  if ENV.key?('CREW_HOOKS')
    TracePoint.trace(:end) do |point|
      patch = PATCHES[NAME.bind(point.self).call]
      point.self.prepend(patch) if patch
    end
  end
end
