//! Any text, as a number, a date or a condition: no panic, and what is printed reads back alike.

#![no_main]

use millpond::value::{DateOrder, Mark, WrittenDate, WrittenNumber};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = text.parse::<millpond::aggregate::Filter>();
    if let Some(number) = WrittenNumber::parse(text).map(|number| number.value(Mark::Point)) {
        let printed = number.normalized().to_string();
        let again = WrittenNumber::parse(&printed).map(|again| again.value(Mark::Point));
        assert!(again.is_none_or(|again| again == number), "{printed}");
        assert!(text.parse::<f64>().ok().is_none_or(|float| float == number.to_f64()));
    }
    if let Some((amount, _)) = WrittenNumber::parse_amount(text) {
        let is_negative = amount.value(Mark::Point).to_f64() < 0.0;
        assert!(!is_negative || text.contains(['-', '−', '(']));
    }
    if let Some(moment) =
        WrittenDate::parse(text, None).and_then(|date| date.read(DateOrder::DayFirst))
    {
        let again = WrittenDate::parse(&moment.to_string(), None);
        assert_eq!(again.and_then(|again| again.only_reading()), Some(moment));
    }
});
