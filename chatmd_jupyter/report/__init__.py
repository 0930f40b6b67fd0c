"""What a folder of chats holds, as a table in a terminal, a spreadsheet or a page."""
