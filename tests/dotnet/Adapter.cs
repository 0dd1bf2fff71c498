using System.Reflection;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

/// <summary>Marks a static method that says whether all is well.</summary>
class FactAttribute : Attribute { }

[FileExtension(".dll"), DefaultExecutorUri(Address), ExtensionUri(Address)]
public class Adapter : ITestDiscoverer, ITestExecutor
{
    const string Address = "executor://facts";

    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger logger, ITestCaseDiscoverySink sink) { }

    public void RunTests(IEnumerable<TestCase> tests, IRunContext context, IFrameworkHandle handle) { }

    public void RunTests(IEnumerable<string> sources, IRunContext context, IFrameworkHandle handle)
    {
        var methods = typeof(Adapter).Assembly.GetTypes().SelectMany(type => type.GetMethods());
        foreach (var method in methods.Where(method => method.IsDefined(typeof(FactAttribute))))
        {
            var test = new TestCase($"{method.DeclaringType.Name}.{method.Name}", new Uri(Address), sources.First());
            var outcome = (bool)method.Invoke(null, null) ? TestOutcome.Passed : TestOutcome.Failed;
            handle.RecordResult(new TestResult(test) { Outcome = outcome });
        }
    }

    public void Cancel() { }
}
