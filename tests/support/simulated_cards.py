"""The search with the card probes on, in process. Their real parsers read what simulated cards would print."""

from dataclasses import replace

from ansible_collections.npuops.ascend.plugins.module_utils.shell.script import Finished
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.testbed import Testbed
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.trials import Reply
from ansible_collections.npuops.ascend.plugins.plugin_utils.probes.ascend_dmi import AscendDmiProbe
from ansible_collections.npuops.ascend.plugins.plugin_utils.probes.card_test import CardTestProbe
from tests.support.fake_launcher import request_for
from tests.support.simulated_runs import observations_of, start_search


def run_with_cards(cluster, cards, depth="standard", fabric_depth=None):
    """Returns the search, and the rounds that it took after the tests of the fabric."""
    hosts = [node.name for node in cluster.nodes]
    _, request = request_for("unused", hosts=hosts, depth=depth)
    testbed = Testbed(request.spec, "20260102-030405-a1b2c3")
    for node in cluster.nodes:
        testbed.members[node.name].model, testbed.members[node.name].npus = node.model, node.npus
    probes = {probe.name: probe(testbed, "checks") for probe in (CardTestProbe, AscendDmiProbe)}
    settings = replace(request.settings, depth=fabric_depth, collectives=()) if fabric_depth else request.settings
    search = start_search(cluster, settings)

    def run(trials):
        for observation in observations_of(search, cluster.fabric, [one for one in trials if one.kind not in probes]):
            search.observe(observation)
        answered = []
        for trial in (one for one in trials if one.kind in probes):
            (script,) = probes[trial.kind].scripts(trial)
            reply = Reply(script, Finished(cards.answer(script.node, script.text), 0), 0.0)
            probes[trial.kind].note(trial, [reply])
            answered.append((trial, reply))
        for trial, reply in answered:
            for observation in probes[trial.kind].parse(trial, [reply]):
                search.observe(replace(observation, trial=trial, logs={}))

    while trials := search.plan():
        run(trials)
    before = search.rounds
    for probe in probes.values():
        for _ in range(probe.runs_at_deep if depth == "deep" else 1):
            search.rounds += 1
            run([replace(trial, round=search.rounds) for trial in probe.trials(hosts)])
    while trials := search.plan():
        run(trials)
    return search, search.rounds - before
