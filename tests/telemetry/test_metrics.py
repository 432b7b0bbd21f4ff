import pytest
from prometheus_client import CollectorRegistry, generate_latest

from askonce import AsyncCache, Cache, SettingError
from askonce.engine import Usage
from askonce.runtime.steps import run
from askonce.telemetry.metrics import CacheCollector
from tests.admin.support import samples


def scraped(*collectors):
    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    return generate_latest(registry).decode()


def miss_then_hit(cache, model):
    miss = run(cache.engine.begin(cache.request("A quaint question", model)))
    run(miss.settle("A quaint answer", usage=Usage(model, 1_000, 100)))
    assert cache.get("A quaint question", scope=model).hit


def test_a_library_user_gets_the_figures_of_stats():
    with Cache(semantic=False, max_error=0.02) as cache:
        miss_then_hit(cache, "priced")
        miss_then_hit(cache, "quaint")
        text = scraped(CacheCollector(cache, prices={"priced": {"input": 2, "output": 10}}))
    metrics = samples(text)
    assert metrics["askonce_requests_total"] == 4
    assert metrics["askonce_hits_total", "exact"] == metrics["askonce_misses_total", "new"] == 2
    assert metrics["askonce_saved_input_tokens_total", "priced"] == 1_000
    assert metrics["askonce_saved_output_tokens_total", "other"] == 100
    assert metrics["askonce_saved_money_total", "priced"] == pytest.approx(0.003)
    assert metrics["askonce_wrong_budget_ratio"] == 0.02
    assert "askonce_wrong_ratio" not in metrics
    assert "quaint" not in text


def test_clients_cannot_add_series_or_swell_the_tally():
    with Cache(semantic=False) as cache:
        before = samples(scraped(CacheCollector(cache)))
        for model in ["x" * 10_000, *(f"model-{number}" for number in range(150))]:
            miss_then_hit(cache, model)
        after = samples(scraped(CacheCollector(cache)))
        models = cache.stats().input_tokens_saved
    assert after.keys() == before.keys()
    assert after["askonce_saved_input_tokens_total", "other"] == 151_000
    assert not [name for name in after if "money" in str(name)]
    assert len(models) == 101 and max(map(len, models)) < 20


def test_two_caches_share_a_registry_under_their_own_prefixes():
    one, other = Cache(semantic=False), AsyncCache(semantic=False)
    one.get("A question")
    metrics = samples(scraped(CacheCollector(one), CacheCollector(other, prefix="tools")))
    assert (metrics["askonce_requests_total"], metrics["tools_requests_total"]) == (1, 0)
    with pytest.raises(ValueError, match="Duplicated"):
        scraped(CacheCollector(one), CacheCollector(other))


def test_a_bad_price_is_refused():
    with pytest.raises(SettingError, match="prices"):
        CacheCollector(Cache(semantic=False), prices={"m": {"input": "free"}})
