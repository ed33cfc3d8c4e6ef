import runpy
import site
import sys
from importlib.metadata import distribution

own, dependencies, name = sys.argv[1:4]
del sys.argv[:3]
site.setquit()
site.addsitedir(own)
site.addsitedir(dependencies)
scripts = [it for it in distribution(name).entry_points if it.group == "console_scripts"]
scripts.sort(key=lambda it: (it.name != name, "mcp" not in it.name))
if scripts:
    sys.exit(scripts[0].load()())
runpy.run_module(name.replace("-", "_"), run_name="__main__")
