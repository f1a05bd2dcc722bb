import pytest

from minicnn import Bearing, MinicnnError


def test_geometry_gives_the_published_frequencies_of_an_skf_6205():
    bearing = Bearing.from_geometry(9, 0.3126, 1.537)
    published = 3.5848, 5.4152, 2.3567, 0.3983
    assert (bearing.bpfo, bearing.bpfi, bearing.bsf, bearing.ftf) == pytest.approx(published, abs=2e-4)


def test_the_contact_angle_is_in_degrees():
    bearing = Bearing.from_geometry(10, 1, 4, contact_angle=60)
    assert (bearing.bpfo, bearing.bpfi, bearing.bsf) == pytest.approx((4.375, 5.625, 2 * (1 - 1 / 64)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Bearing(5.4, 3.6, 2.4), "swapped"),
        (lambda: Bearing(3.6, 5.4, float("nan")), "bsf must be a positive number"),
        (lambda: Bearing("3.6", 5.4, 2.4), "bpfo must be a positive number"),
        (lambda: Bearing(107, 162, 70, 11.9), "not Hz"),
        (lambda: Bearing.from_geometry(9.5, 8, 39), "whole number"),
        (lambda: Bearing.from_geometry(9, 39, 8), "swapped"),
        (lambda: Bearing.from_geometry(9, 8, 39, 120), "0 to 90"),
    ],
)
def test_an_impossible_bearing_is_refused(make, cause):
    with pytest.raises(MinicnnError, match=cause):
        make()
