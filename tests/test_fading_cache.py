from beespace.fading_cache import FadingCache


def test_only_what_was_used_lately_is_kept():
    now = 0
    cache = FadingCache(10, most=1000, clock=lambda: now)
    cache.put("regular", "kept")
    for now in range(500):
        cache.put(now, "used once")
        assert cache.get("regular") == "kept"
    assert (cache.get(0), cache.get(490)) == (None, "used once")
    assert len(cache) <= 21


def test_a_burst_is_bounded_too():
    cache = FadingCache(10, most=5, clock=lambda: 0)
    for number in range(100):
        cache.put(number, number)
    assert (len(cache), cache.get(99), cache.get(0)) == (10, 99, None)
