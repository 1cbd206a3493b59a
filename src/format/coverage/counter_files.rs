//! Reads the binary files that a Go program with coverage writes, in the format that Go has used
//! since 1.20. `go tool covdata` reads them too, but takes longer than the hook whose counters they are.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// The sizes of the fields that we skip, in bytes.
const MAGIC_AND_VERSION: usize = 8;
const HASH: usize = 16;
const PACKAGE_HEADER_BEFORE_FUNCTION_COUNT: usize = 40;

/// The value of a counter file's flavour when its numbers are in LEB128.
const LEB128_FLAVOUR: u8 = 2;

/// A range of statements that share one counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountedBlock {
    /// The file, by its Go import path.
    pub file: String,
    pub lines: RangeInclusive<usize>,
}

/// Which block of source each counter of one program belongs to.
#[derive(Debug)]
pub struct GoCounterLayout {
    hash: Vec<u8>,
    pub blocks: Vec<CountedBlock>,
    /// For each function of each package, the position of its first block in `blocks`.
    first_blocks: Vec<Vec<usize>>,
}

impl GoCounterLayout {
    /// Parses a `covmeta` file. Returns `None` if it is not in the known format.
    pub fn parse(metadata: &[u8]) -> Option<Self> {
        let mut header = ByteReader(metadata);
        header.take(MAGIC_AND_VERSION)?;
        let _total_length = header.fixed_number(8)?;
        let package_count = header.fixed_number(8)?;
        let mut layout = Self {
            hash: header.take(HASH)?.to_vec(),
            blocks: Vec::new(),
            first_blocks: Vec::new(),
        };
        let _string_table_and_modes = header.take(16)?;
        for _ in 0..package_count {
            let offset = header.fixed_number(8)?;
            layout.add_package(metadata.get(offset..)?)?;
        }
        Some(layout)
    }

    fn add_package(&mut self, package: &[u8]) -> Option<()> {
        let mut reader = ByteReader(package);
        reader.take(PACKAGE_HEADER_BEFORE_FUNCTION_COUNT)?;
        let mut function_offsets = Vec::new();
        for _ in 0..reader.fixed_number(4)? {
            function_offsets.push(reader.fixed_number(4)?);
        }
        let mut strings = Vec::new();
        for _ in 0..reader.leb128()? {
            let length = reader.leb128()?;
            strings.push(String::from_utf8_lossy(reader.take(length)?));
        }

        let mut first_blocks = Vec::new();
        for offset in function_offsets {
            let mut function = ByteReader(package.get(offset..)?);
            let [block_count, _name, file_index] = function.leb128_numbers()?;
            first_blocks.push(self.blocks.len());
            for _ in 0..block_count {
                let [first_line, _, last_line, _, _statements] = function.leb128_numbers()?;
                self.blocks.push(CountedBlock {
                    file: strings.get(file_index)?.to_string(),
                    lines: first_line..=last_line,
                });
            }
        }
        self.first_blocks.push(first_blocks);
        Some(())
    }

    /// Returns the positions in `blocks` of those that ran, according to a `covcounters` file. Returns
    /// `None` if the file is another program's, or is not in the known format.
    pub fn executed_blocks(&self, counters: &[u8]) -> Option<BTreeSet<usize>> {
        let mut reader = ByteReader(counters);
        reader.take(MAGIC_AND_VERSION)?;
        if reader.take(HASH)? != self.hash || reader.take(8)?.first() != Some(&LEB128_FLAVOUR) {
            return None;
        }
        let function_count = reader.fixed_number(8)?;
        let strings_and_arguments = reader.fixed_number(4)? + reader.fixed_number(4)?;
        reader.take(strings_and_arguments.next_multiple_of(4))?;

        let mut executed = BTreeSet::new();
        for _ in 0..function_count {
            let [counter_count, package, function] = reader.leb128_numbers()?;
            let first_block = self.first_blocks.get(package)?.get(function)?;
            for index in 0..counter_count {
                if reader.leb128()? > 0 {
                    executed.insert(first_block + index);
                }
            }
        }
        Some(executed)
    }
}

/// The bytes that have not been read yet. Each method returns `None` if too few are left.
struct ByteReader<'a>(&'a [u8]);

impl<'a> ByteReader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    /// Reads a little-endian number of this many bytes.
    fn fixed_number(&mut self, length: usize) -> Option<usize> {
        let bytes = self.take(length)?.iter().rev();
        Some(bytes.fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// LEB128 is also how Protocol Buffers write a number.
    fn leb128(&mut self) -> Option<usize> {
        let number = prost::encoding::decode_varint(&mut self.0).ok()?;
        number.try_into().ok()
    }

    fn leb128_numbers<const COUNT: usize>(&mut self) -> Option<[usize; COUNT]> {
        let mut numbers = [0; COUNT];
        for number in &mut numbers {
            *number = self.leb128()?;
        }
        Some(numbers)
    }
}
