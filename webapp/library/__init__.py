"""The labs that this site offers, and every version that someone has worked on."""
