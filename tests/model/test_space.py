import pytest

from tiletune.sdk import Grid, Space


def test_points_run_through_each_grid_with_the_last_axis_fastest():
    space = Space.of(Grid.of(a=(1, 2), b="text", c=[False, True]), Grid.of(a=()), Grid.of())
    expected = [{"a": a, "b": "text", "c": c} for a in (1, 2) for c in (False, True)] + [{}]
    assert list(space.points()) == [space.point(index) for index in range(space.size)] == expected


@pytest.mark.parametrize("index", [-1, 2])
def test_an_index_outside_is_an_error(index):
    with pytest.raises(IndexError):
        Space.of(Grid.of(a=(1, 2))).point(index)


def test_a_vast_space_is_counted_and_indexed_without_being_listed():
    space = Space.of(Grid.of(**{f"digit{place}": range(10) for place in range(30)}))
    assert space.size == 10**30
    assert "".join(map(str, space.point(10**29 + 42).values())) == str(10**29 + 42)
    assert set(next(space.points()).values()) == {0}
