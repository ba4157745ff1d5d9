package config

import "strings"

// DidYouMean returns "; did you mean X?" for the word that typed is likely a
// slip for, or "" if there is none.
func DidYouMean(typed string, words []string) string {
	word, edits := nearest(typed, words)
	related := len(typed) >= 3 && len(word) >= 3 && (strings.Contains(word, typed) || strings.Contains(typed, word))
	if word == "" || edits > max(1, len(typed)/3) && !related {
		return ""
	}
	return "; did you mean " + word + "?"
}

// nearest returns the word that typed is closest to, and the edits between
// them. Unless one is very close, a word that contains typed comes first.
func nearest(typed string, words []string) (best string, edits int) {
	typed = strings.ToLower(typed)
	bestCost := 0
	for _, word := range words {
		lower := strings.ToLower(word)
		d := distance(typed, lower)
		cost := 100 * d
		if len(typed) >= 3 && len(lower) >= 3 && (strings.Contains(lower, typed) || strings.Contains(typed, lower)) {
			cost = min(cost, 200+d)
		}
		if best == "" || cost < bestCost {
			best, bestCost, edits = word, cost, d
		}
	}
	return best, edits
}

// distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	var older, last []int
	for i := 0; i <= len(a); i++ {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			default:
				row[j] = 1 + min(last[j-1], last[j], row[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], older[j-2]+1)
				}
			}
		}
		older, last = last, row
	}
	return last[len(b)]
}

func orList(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
