package simnet

// OnReceived has notify called, on a goroutine of its own, with the NIP-47 record
// of each invoice that the wallet is paid. Nil makes it a wallet that sends no notifications.
func (w *Wallet) OnReceived(notify func(record any)) {
	w.network.lock()
	defer w.network.mu.Unlock()
	w.onReceived = notify
}

func (w *Wallet) announce(invoice *Transaction) {
	if w.onReceived != nil && !w.faults.Offline && !w.faults.Revoked {
		go w.onReceived(w.describe(invoice, lookedUp, invoice.EndedAt))
	}
}
