package purchase

// SetAllowances lowers what an account may keep, until restore is called.
func SetAllowances(paid, free int64) (restore func()) {
	paidBefore, freeBefore := paidShelf, freeShelf
	paidShelf.bytes, freeShelf.bytes = paid, free
	return func() { paidShelf, freeShelf = paidBefore, freeBefore }
}
