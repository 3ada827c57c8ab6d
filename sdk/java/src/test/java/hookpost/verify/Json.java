package hookpost.verify;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Parses the subset of JSON that the shared cases use, because the JDK has no parser. */
final class Json {
  private final String text;
  private int at;

  private Json(String text) {
    this.text = text;
  }

  static Object parse(String text) {
    return new Json(text).value();
  }

  private Object value() {
    if (take('[')) {
      List<Object> list = new ArrayList<>();
      while (!take(']')) {
        list.add(value());
        take(',');
      }
      return list;
    }
    if (take('{')) {
      Map<Object, Object> map = new LinkedHashMap<>();
      while (!take('}')) {
        Object name = value();
        take(':');
        map.put(name, value());
        take(',');
      }
      return map;
    }
    if (take('"')) {
      return restOfString();
    }
    int start = at;
    while (Character.isDigit(text.charAt(at))) {
      at++;
    }
    return Long.parseLong(text.substring(start, at));
  }

  private String restOfString() {
    StringBuilder string = new StringBuilder();
    for (char next = text.charAt(at++); next != '"'; next = text.charAt(at++)) {
      if (next != '\\') {
        string.append(next);
      } else if (text.charAt(at) == 'u') {
        string.append((char) Integer.parseInt(text, at + 1, at + 5, 16));
        at += 5;
      } else {
        string.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at++))));
      }
    }
    return string.toString();
  }

  private boolean take(char wanted) {
    while (Character.isWhitespace(text.charAt(at))) {
      at++;
    }
    if (text.charAt(at) != wanted) {
      return false;
    }
    at++;
    return true;
  }
}
