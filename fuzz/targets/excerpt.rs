//! The excerpt of a CI log: limits hold in every mode, and the size of chunks changes nothing.
#![no_main]

use exhibit_excerpt::{Excerpter, FailedStep, Hints, Limits, Mode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let &[mode, size, ref log @ ..] = bytes else { return };
    let mode = match mode % 8 {
        0 => Mode::Tail,
        1 => Mode::Range { from_line: 2 },
        2 => Mode::Search { contains: "error".into(), from_line: 1 },
        3 => {
            let failed_steps = vec![FailedStep { name: "Run make".into(), ..Default::default() }];
            Mode::Failure(Hints { failed_steps, baseline: None })
        }
        _ => Mode::default(),
    };
    let limits = Limits { max_lines: usize::from(size % 16), max_chars: usize::from(size) * 2, ..Limits::default() };
    let read = |chunk| {
        let mut excerpter = Excerpter::new(mode.clone(), limits, &Default::default());
        log.chunks(chunk).for_each(|chunk| _ = excerpter.feed(chunk));
        excerpter.finish()
    };
    let excerpt = read(usize::MAX);
    assert_eq!(excerpt, read(1 + usize::from(size % 7)));
    assert!(excerpt.lines().count() <= limits.max_lines);
    assert!(excerpt.lines().map(|(_, text)| text.len() + 1).sum::<usize>() <= limits.max_chars);
    assert!(excerpt.lines().all(|(number, _)| (1..=excerpt.total_lines).contains(&number)));
});
