//go:build !integration

package storetest

func kinds() []kind { return []kind{{"bolt", Bolt}} }
