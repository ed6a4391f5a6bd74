package voucher

import "sync"

// Each running attempt uses one slot. maxSlots is the number of slots of one server.
const maxSlots = 100

// slots counts the running attempts of each SKU, which is the supplier's id for a product.
//
// If the calls for one SKU hang, they must not fill every slot. So the worker compares two
// numbers: the slots that the SKU uses, and the slots that are free. The SKU gets another slot
// only if the first number is smaller. For example, if all attempts are for one SKU, that SKU
// gets at most 50 slots. The other 50 slots stay free.
type slots struct {
	mu    sync.Mutex
	used  int
	bySKU map[string]int
}

// available returns how many orders the worker may reserve now, and the SKUs that it must
// skip. Even if all n orders have the same SKU, that SKU does not get too many slots.
func (s *slots) available() (n int, skip []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, busiest := maxSlots-s.used, 0
	skip = []string{} // A nil slice would be NULL in SQL.
	for sku, used := range s.bySKU {
		if used >= free {
			skip = append(skip, sku)
		} else {
			busiest = max(busiest, used)
		}
	}
	// For example, suppose that the busiest SKU uses 20 slots, and 80 slots are free. The worker
	// may start (80 - 20) / 2 = 30 attempts. If they all have that SKU, the SKU then uses 50
	// slots, and 50 are free.
	return (free - busiest + 1) / 2, skip
}

// add changes the number of slots that a SKU uses.
func (s *slots) add(sku string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used += n
	s.bySKU[sku] += n
}
