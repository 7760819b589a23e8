import weakref

from motion_judge.common.caching import cache_per_object


class Value:
    pass


def test_result_is_computed_once_per_object_and_arguments_and_freed_with_the_object():
    create_value = cache_per_object(lambda owner, name: Value())
    first, second = Value(), Value()
    assert create_value(first, "a") is create_value(first, "a")
    assert len({create_value(first, "a"), create_value(first, "b"), create_value(second, "a")}) == 3
    result = weakref.ref(create_value(first, "a"))
    del first
    assert result() is None
