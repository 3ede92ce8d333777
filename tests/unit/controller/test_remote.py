import pytest
from ansible.plugins.loader import PluginLoader

from ansible_collections.npuops.ascend.plugins.module_utils.base.parallel import side_by_side
from ansible_collections.npuops.ascend.plugins.plugin_utils.controller.remote import (
    Remote,
    UnsupportedAnsible,
    load_plugins_one_at_a_time,
    require_task_executor,
)


def test_no_thread_gets_a_half_imported_plugin(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(0.3)\nclass ActionModule: pass\n")
    loader = PluginLoader("ActionModule", "ansible.plugins.action", [str(tmp_path)], "action_plugins")
    load_plugins_one_at_a_time()
    loaded = side_by_side(lambda _thread: loader.get("slow", class_only=True), range(8))
    assert [plugin.__name__ for plugin in loaded] == ["ActionModule"] * 8


def test_an_ansible_that_lacks_what_we_use_is_refused(monkeypatch):
    assert require_task_executor().__name__ == "TaskExecutor"
    with pytest.raises(UnsupportedAnsible, match=r"does not have: _task\._parent"):
        Remote(object(), {})
    monkeypatch.setattr("ansible.executor.task_executor.TaskExecutor", lambda host, something_new: None)
    with pytest.raises(UnsupportedAnsible, match=r"ansible-core \d.* without something_new\. Install"):
        require_task_executor()
    monkeypatch.delattr("ansible.executor.task_executor.TaskExecutor")
    with pytest.raises(UnsupportedAnsible, match="does not have: TaskExecutor"):
        require_task_executor()
