from benchmarks import alarms


def test_a_clean_whole_table_is_not_refused():
    (findings,) = alarms.whole_tables(1)
    assert findings is not None
    assert [finding for finding in findings if finding.kind.outcome == "refuse"] == []
