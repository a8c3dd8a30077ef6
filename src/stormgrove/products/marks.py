"""What every product must say about its forecast."""

import json
from typing import Any

SIMULATED = "SIMULATED: the model learnt from simulated data, and says nothing about real weather."
MARKS = {"out_of_range": "Inputs outside the training range", "cold_start": "Counters lack history"}
_INPUTS_NAMED = 4


def marks(attributes: dict[Any, Any]) -> list[str]:
    """Sentences, gravest first, from the attributes of a forecast."""
    said = [SIMULATED] * bool(attributes.get("simulated"))
    said += [attributes["fallback"]] if attributes.get("fallback") else []
    warnings = json.loads(attributes.get("warnings", "[]"))
    if shares := json.loads(attributes.get("inputs_out_of_range", "{}")):
        named = [
            f"{name} ({share:.0%})" if share >= 0.01 else f"{name} (under 1%)"
            for name, share in list(shares.items())[:_INPUTS_NAMED]
        ]
        more = f" and {len(shares) - len(named)} more" * (len(shares) > len(named))
        said.append(f"{MARKS['out_of_range']}, with their share of the forecast: {', '.join(named)}{more}.")
        warnings = [each for each in warnings if "`out_of_range`" not in each]
    return said + [each.replace("`", "") for each in warnings]
