package timeq

import "testing"

func TestValuesLeaveByTimeAndThenAsTheyCame(t *testing.T) {
	var q Queue[rune]
	for i, time := range []int64{3, 1, 3, 9, 1, 3, 2} {
		q.Push(time, 'a'+rune(i))
	}
	var got []rune
	for q.Due(3) {
		_, value := q.Pop()
		got = append(got, value)
	}
	if string(got) != "begacf" || q.Len() != 1 {
		t.Errorf("got %s with %d left, want begacf with 1", string(got), q.Len())
	}
}
