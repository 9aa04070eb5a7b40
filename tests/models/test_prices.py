import random

from genai_prices.data_snapshot import get_snapshot

from proctor.models import spend
from proctor.models.usage import Counts


def test_the_quick_way_to_a_price_gives_just_what_the_list_does():
    chance, quick = random.Random(1), 0
    providers = [each for each in get_snapshot().providers if each.id != "openrouter"]
    for provider, name in [(each.id, model.id) for each in providers for model in each.models]:
        given, output, read, write = (
            chance.randrange(10 ** chance.randint(0, 6)) for _ in range(4)
        )
        counts = Counts(given, output, read, write, chance.randint(0, write), chance.randint(0, 2))
        listed = spend._ask_the_list(counts, provider, name)
        assert spend.cost_of(counts, provider, [name], {}) == (listed and float(listed.total_price))
        quick += bool(spend._flat_rates(provider, name, 0))
    assert quick > 300
