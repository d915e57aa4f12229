package egress

import "testing"

func TestNormalizeJoinsOnlySpellingsOfOneURL(t *testing.T) {
	for link, want := range map[string]string{
		"https://Shop.test.:443":          "https://shop.test/",
		"https://shop.test/a/../%69tem?":  "https://shop.test/item",
		"https://shop.test/a%2fb?q=%2b+1": "https://shop.test/a%2Fb?q=%2B+1",
		"https://shop.test/Item/?q=%20":   "https://shop.test/Item/?q=%20",
		"https://shop.test/%2541":         "https://shop.test/%2541",
		"http://shop.test.:443/":          "http://shop.test:443/",
		"https://shop.test/cut%4":         "https://shop.test/cut%4",
	} {
		if got := Normalize(link); got != want || Normalize(got) != got {
			t.Errorf("%s gave %s and then %s, want %s", link, got, Normalize(got), want)
		}
	}
}
