package audit

import (
	"strings"

	"github.com/tidwall/gjson"
)

// eachMember calls take with the key and the JSON of each member of an object without blanks, until take returns false.
// It reports whether it came to the object's end, which is the text's, with nothing amiss on the way.
//
// gjson's ForEach does the same at half the speed, as it looks at each byte of a string, and decodes the values that are skipped.
func eachMember(object string, take func(key, value string) bool) (whole bool) {
	for rest, separator := object, byte('{'); len(rest) > 1 && rest[0] == separator && rest[1] == '"'; separator = ',' {
		colon := endOfString(rest, 1)
		if colon >= len(rest) || rest[colon] != ':' {
			return false
		}
		end := endOfValue(rest, colon+1)
		if !take(rest[2:colon-1], rest[colon+1:end]) {
			return false
		}
		rest = rest[end:]
		if rest == "}" {
			return true
		}
	}
	return false
}

// endOfValue returns the index after the value that starts at i, or the text's length if it is cut.
func endOfValue(text string, i int) int {
	for depth := 0; i < len(text); {
		switch text[i] {
		case '"':
			i = endOfString(text, i)
		case '{', '[':
			i, depth = i+1, depth+1
		case '}', ']':
			if depth == 0 {
				return i
			}
			i, depth = i+1, depth-1
		case ',', ' ':
			if depth == 0 || text[i] == ' ' {
				return i
			}
			i++
			continue
		default:
			i++
			continue
		}
		if depth == 0 {
			break
		}
	}
	return i
}

// endOfString returns the index after the string whose opening quote is at i, or the text's length if it is cut.
func endOfString(text string, i int) int {
	for {
		length := strings.IndexByte(text[i+1:], '"')
		if length < 0 {
			return len(text)
		}
		i += 1 + length
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

// member returns the JSON of one member of an object, or "".
func member(object, key string) (found string) {
	eachMember(object, func(k, value string) bool {
		if k == key {
			found = value
		}
		return k != key
	})
	return found
}

// stringOf decodes a JSON string. Any other value gives "".
func stringOf(value string) string {
	if len(value) >= 2 && value[0] == '"' && !strings.Contains(value, `\`) {
		return value[1 : len(value)-1]
	}
	return gjson.Parse(value).Str
}
