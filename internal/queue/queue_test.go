package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on the clock of synctest, so an hour passes as soon as all goroutines wait.
func inAnHour() time.Time { return time.Now().Add(time.Hour) }

// take takes n slots, and returns a function that frees one of them.
func take(t *testing.T, q *Queue, rows Rows, n int) (freeOne func()) {
	var leaves []func()
	for range n {
		leave, err := q.Wait(t.Context(), rows, inAnHour())
		require.NoError(t, err)
		leaves = append(leaves, leave)
	}
	return func() { leaves[0](); leaves = leaves[1:] }
}

func TestBusyRowDelaysOnlyItsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(16, time.Hour)
		take(t, q, Rows{Member: "ann"}, 2)
		take(t, q, Rows{Product: "mug"}, 6)

		for _, rows := range []Rows{{Member: "ann", Product: "pen"}, {Member: "bob", Product: "mug"}} {
			_, err := q.Wait(t.Context(), rows, inAnHour())
			assert.ErrorIs(t, err, ErrTimeout, rows)
		}
		take(t, q, Rows{Member: "bob", Product: "ann"}, 2) // The wait that failed has freed bob's slot.
	})
}

func TestSlotsAreGivenInTheOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, ann := New(16, time.Hour), Rows{Member: "ann"}
		freeOne, served := take(t, q, ann, 2), make(chan int, 5)
		for i := range 5 {
			go func() {
				leave, _ := q.Wait(t.Context(), ann, inAnHour())
				served <- i
				leave()
			}()
			synctest.Wait()
		}
		assert.EqualValues(t, 5, q.Waiting())

		freeOne()
		for i := range 5 {
			assert.Equal(t, i, <-served)
		}
		freeOne()
		synctest.Wait()
		assert.Empty(t, q.semaphores, "a row that nobody uses takes no memory")
	})
}

func TestFullQueueRefusesAtOnceAndCancelledWaitsLeaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, mug := New(16, time.Hour), Rows{Product: "mug"}
		take(t, q, mug, 6)
		ctx, hangUp := context.WithCancel(t.Context())
		for range maxWaiting {
			go func() {
				_, err := q.Wait(ctx, mug, inAnHour())
				assert.ErrorIs(t, err, context.Canceled)
			}()
		}
		synctest.Wait()
		_, err := q.Wait(ctx, mug, inAnHour())
		assert.ErrorIs(t, err, ErrFull)

		hangUp()
		synctest.Wait()
		assert.Zero(t, q.Waiting())
	})
}

func TestOneMemberIsAdmittedOnlyToAShareOfTheQueue(t *testing.T) {
	q := New(16, time.Hour)
	var leave func()
	var err error
	for range 128 {
		leave, err = q.Admit(t.Context(), "ann")
		require.NoError(t, err)
	}
	_, err = q.Admit(t.Context(), "ann")
	assert.ErrorIs(t, err, ErrFull)
	_, err = q.Admit(t.Context(), "bob")
	assert.NoError(t, err)

	leave()
	_, err = q.Admit(t.Context(), "ann")
	assert.NoError(t, err)
}
