//! An endpoint's address as a launcher can carry it: its dialect, a colon, and its name in hexadecimal.

pub fn write(dialect: &str, name: &[u8]) -> String {
    name.iter().fold(format!("{dialect}:"), |text, byte| text + &format!("{byte:02x}"))
}

pub fn read(text: &str) -> Option<(&str, Vec<u8>)> {
    let (dialect, digits) = text.rsplit_once(':')?;
    let name = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    Some((dialect, name.collect::<Option<_>>()?))
}
