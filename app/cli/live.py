"""`batchlab live`"""

import argparse

from batchlab.app.cli import arguments, serve
from batchlab.app.live.options import BATCHING, SLOWDOWN, server_of
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.simulator.run_size import traffic_within


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example, for a class on the same network: batchlab live --room --batching static. "
        "The options of traffic shape the made-up requests that the lecturer can add."
    )
    serve.add_room_arguments(parser)
    arguments.add_options(parser, "server", (BATCHING, SLOWDOWN, serve.PORT))
    arguments.add_scenario_options(parser)


def run(args: argparse.Namespace) -> int:
    batching, slowdown, port = (
        arguments.value_of(args, option) for option in (BATCHING, SLOWDOWN, serve.PORT)
    )
    given = arguments.given_options(args)
    scenario = arguments.scenario_from(given)
    server, made_up = server_of(scenario), traffic_within(scenario, PAGE_LIMITS)
    site = serve.site_for(None, port, args.room)

    from batchlab.app.live.serve import serve_live
    from batchlab.app.live.server import Settings

    serve_live(site, Settings(server, batching, slowdown), made_up, not args.no_browser)
    return 0
